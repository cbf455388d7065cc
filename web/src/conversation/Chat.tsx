import { useQuery } from "@tanstack/react-query";
import { Circle, CircleCheck, CircleDot, ListChecks } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { about, api, data } from "../api/client";
import type { Api, Snapshot } from "../api/types";
import { t } from "../i18n";
import { useStore } from "../store";
import { useSharing } from "../team/account";
import { Card } from "../ui/Card";
import { Loading, Notice } from "../ui/states";
import { Composer } from "./Composer";
import type { Log } from "./log";
import { Question } from "./Question";
import { Transcript } from "./Transcript";

export function Chat({ log, snapshot, step }: { log: Log; snapshot?: Snapshot; step?: number }): ReactNode {
  const { events } = useStore(log.branch);
  const dock = useRef<HTMLDivElement>(null);
  const sharing = useSharing(log.id);
  const reader = sharing?.can_work === false && sharing;
  const question = snapshot?.questions[0];
  return (
    <div className="chat">
      {events ? (
        <Transcript log={log} events={events} step={step} />
      ) : (
        <div className="transcript">
          <Loading />
        </div>
      )}
      <div ref={dock} className="dock stack tight" tabIndex={-1}>
        {snapshot && <UnloggedFailure snapshot={snapshot} />}
        {snapshot && !question && snapshot.todo.length > 0 && <Todo items={snapshot.todo} />}
        {question && !reader && (
          <Question key={question.id} id={log.id} question={question} onAnswered={() => dock.current?.focus()} />
        )}
        {reader ? <Notice>{t.sharing.readOnly(reader.owner)}</Notice> : <Composer log={log} snapshot={snapshot} />}
      </div>
    </div>
  );
}

/** A run whose sandbox did not start has left no event. */
function UnloggedFailure({ snapshot: { id, activity, status } }: { snapshot: Snapshot }): ReactNode {
  const isPossible = activity === "resting" && status !== "error";
  const run = useQuery({
    queryKey: ["standing", id, "run"],
    queryFn: () => data(api.GET("/conversations/{id}/run", about(id))),
    enabled: isPossible,
    gcTime: 0,
  });
  return (
    isPossible && run.data?.error && run.data.status !== "error" && <Notice tone="bad">{run.data.error.message}</Notice>
  );
}

const TODO_ICONS = { open: Circle, started: CircleDot, done: CircleCheck };

function Todo({ items }: { items: Api["Todo"][] }): ReactNode {
  const done = items.filter((item) => item.status === "done").length;
  return (
    <Card
      icon={ListChecks}
      title={t.tools.task_tracker}
      subject={items.find((item) => item.status === "started")?.title}
      aside={
        <span className="badge">
          {done}/{items.length}
        </span>
      }
    >
      <ul className="todo" tabIndex={0}>
        {items.map(({ title, status }, index) => {
          const Icon = TODO_ICONS[status];
          return (
            <li key={index} className={status}>
              <Icon role="img" aria-label={t.chat.todo[status]} />
              {title}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}
