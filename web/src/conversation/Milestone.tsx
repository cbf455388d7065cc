import { useMutation } from "@tanstack/react-query";
import { FoldVertical, ShieldCheck, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { Event, EventOf } from "../api/types";
import { t } from "../i18n";
import { useCanWork } from "../team/account";
import { Code } from "../text/Code";
import { Markdown } from "../text/Markdown";
import { rewind } from "../timeline/rewind";
import { Card } from "../ui/Card";
import { Button, Spinner } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { Notice } from "../ui/states";
import type { Log } from "./log";
import { ChangedTests, hasPassed, TestFailures, Verdict } from "./Tests";

/** An event that is neither words nor an action. Most kinds show nothing, and so do those of a newer server. */
export function Milestone({ log, event }: { log: Log; event: Event }): ReactNode {
  const { id } = log;
  switch (event.kind) {
    case "notice":
      return <Notice tone={event.level === "warning" ? "caution" : "plain"}>{event.text}</Notice>;
    case "retry":
      return (
        <Notice tone="caution">
          {event.error} {t.chat.retrying(Math.ceil(event.wait_ms / 1000))}
        </Notice>
      );
    case "model_selected":
      return <p className="divider">{t.chat.switched(event.model.name)}</p>;
    case "condensed":
      return event.how === "summarised" ? (
        <Card icon={FoldVertical} title={t.chat.condensed(event.through_step)}>
          <div className="nested">
            <Markdown text={event.text} />
          </div>
        </Card>
      ) : (
        <p className="divider">{t.chat.condensed(event.through_step)}</p>
      );
    case "verification_started":
      return (
        <p className="row muted">
          <Spinner />
          {t.tests.checking} <code>{event.command}</code>
        </p>
      );
    case "verification":
      return (
        <>
          <Card
            icon={ShieldCheck}
            title={t.tests.check}
            subject={event.command}
            aside={<Verdict check={event} />}
            isOpen={!hasPassed(event)}
          >
            {event.tests?.failures?.length ? (
              <TestFailures failures={event.tests.failures} />
            ) : (
              <Code text={event.output || t.outcome.exit(event.exit_code)} />
            )}
          </Card>
          <ChangedTests check={event} />
        </>
      );
    case "rewound":
      return <Rewound log={log} event={event} />;
    case "forked":
      return (
        <p className="divider">
          <Link href={`/c/${event.from}/step/${event.step}`}>{t.timeline.forked(event.step)}</Link>
        </p>
      );
    case "choice":
      return (
        <p className="divider">
          <Link href={`/c/${id}/attempts`}>
            {event.attempts[event.winner ?? -1] === id ? t.attempts.won : t.attempts.compared}
          </Link>
        </p>
      );
    case "status":
      return <Stop event={event} />;
    default:
      return null;
  }
}

function Stop({ event: { status, reason, detail } }: { event: EventOf<"status"> }): ReactNode {
  if (status === "error" || status === "stuck")
    return <Notice tone={status === "error" ? "bad" : "caution"}>{detail ?? t.status[status]}</Notice>;
  if (status !== "paused" || !reason || reason === "rewound") return null;
  const isOwnDoing = reason === "requested" || reason === "interrupted";
  // It may be a team's budget, which only the server can name.
  if (reason === "cost_limit" && detail?.includes("budget")) return <Notice tone="caution">{detail}</Notice>;
  return isOwnDoing ? <p className="divider">{t.stop[reason]}</p> : <Notice tone="caution">{t.stop[reason]}</Notice>;
}

function Rewound({ log, event: { id, to, parts, number } }: { log: Log; event: EventOf<"rewound"> }): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const work = (): Promise<void> => rewind(log.id, { undo: number });
  const undo = useMutation({ mutationFn: work });
  const canWork = useCanWork(log.id);
  const hasGoneOn = (): boolean =>
    (log.branch.get().events ?? []).some(
      (later) => later.id > id && ["reply", "user_message", "rewound"].includes(later.kind),
    );
  const what =
    to === "delivery" ? t.attempts.delivered : "step" in to ? t.timeline.rewound(to.step) : t.timeline.undone;
  return (
    <p className="divider">
      {what}
      {parts !== "both" && to !== "delivery" && ` · ${t.timeline.parts[parts]}`}
      {canWork && (
        <Button
          look="quiet"
          icon={Undo2}
          isBusy={undo.isPending}
          onClick={() => (hasGoneOn() ? setAsking(true) : undo.mutate())}
        >
          {t.common.undo}
        </Button>
      )}
      {isAsking && (
        <TaskDialog title={t.timeline.undoTitle} verb={t.common.undo} work={work} onClose={() => setAsking(false)}>
          <p>{t.timeline.undoHint}</p>
        </TaskDialog>
      )}
    </p>
  );
}
