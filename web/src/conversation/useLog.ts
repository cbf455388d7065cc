import { useEffect, useMemo } from "react";
import { refresher } from "../api/cache";
import type { Event } from "../api/types";
import { Log } from "./log";

const CHANGES_WORK: Event["kind"][] = [
  "reply",
  "action_result",
  "checkpoint",
  "rewound",
  "verification",
  "choice",
  "side_call",
  "status",
];

/** Follows a conversation, and keeps what has been read about it fresh. */
export function useLog(id: string): Log {
  const log = useMemo(() => new Log(id), [id]);
  useEffect(() => {
    const [standing, work] = [refresher(250, "standing", id), refresher(1000, "work", id)];
    const end = new AbortController();
    void log.follow(end.signal, (event) => {
      standing();
      if (!event || CHANGES_WORK.includes(event.kind)) work();
    });
    return () => end.abort();
  }, [id, log]);
  return log;
}
