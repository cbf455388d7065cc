import { ArrowDown, MessageSquare } from "lucide-react";
import { type ReactNode, useEffect, useMemo } from "react";
import type { Event } from "../api/types";
import { t } from "../i18n";
import { useStore } from "../store";
import { IconButton, Spinner } from "../ui/controls";
import { Empty } from "../ui/states";
import { entriesOf } from "./entries";
import { Entries, Older, Streaming } from "./EntryList";
import type { Log } from "./log";
import { useFollowing } from "./useFollowing";

/** For a step that is further back than this, the timeline alone has to do. */
const FURTHEST_STEP = 200;

interface Props {
  log: Log;
  events: Event[];
  /** The step to bring into view. */
  step?: number;
}

export function Transcript({ log, events, step }: Props): ReactNode {
  const entries = useMemo(() => entriesOf(events), [events]);
  const activity = useStore(log.activity);
  const { box, isFollowing, follow, show } = useFollowing(events[0]?.id);
  useEffect(() => {
    if (isFollowing) log.trim();
  }, [log, events, isFollowing]);
  const firstStep = events.find((event) => event.kind === "reply")?.step ?? 0;
  const isLoaded = step !== undefined && step >= firstStep;
  useEffect(() => {
    if (step !== undefined && !isLoaded && firstStep - step <= FURTHEST_STEP) log.loadOlder().catch(() => undefined);
  }, [log, step, isLoaded, firstStep]);
  useEffect(() => {
    if (isLoaded) show(`[data-step="${step}"]`);
  }, [step, isLoaded, show]);
  useEffect(() => log.said.subscribe(follow), [log, follow]);

  const waiting = entries.findIndex((entry) => entry.type === "message" && entry.isQueued);
  const [heard, queued] = waiting < 0 ? [entries, []] : [entries.slice(0, waiting), entries.slice(waiting)];
  const isBlank =
    events[0]?.id === 1 && entries.every((entry) => entry.type === "event" && entry.event.kind !== "reply");
  return (
    <div className="transcript">
      <div ref={box} className="transcript-box" role="region" aria-label={t.chat.transcript} tabIndex={0}>
        <div className="entries">
          <Older log={log} />
          <Entries log={log} entries={heard} />
          <Streaming log={log} />
          {activity !== "resting" && (
            <p className="row muted">
              <Spinner />
              {activity === "queued" ? t.chat.waitsForTurn : t.chat.working}
            </p>
          )}
          <Entries log={log} entries={queued} />
          {isBlank && <Empty icon={MessageSquare} title={t.chat.blank} />}
        </div>
      </div>
      {!isFollowing && (
        <div className="to-latest">
          <IconButton icon={ArrowDown} label={t.chat.latest} onClick={follow} />
        </div>
      )}
    </div>
  );
}
