import { useMutation } from "@tanstack/react-query";
import { Brain, History } from "lucide-react";
import { memo, type ReactNode } from "react";
import { Link } from "wouter";
import type { EventOf } from "../api/types";
import { t } from "../i18n";
import { useStore } from "../store";
import { Markdown } from "../text/Markdown";
import { Card } from "../ui/Card";
import { Button } from "../ui/controls";
import { Notice } from "../ui/states";
import { ActionCard } from "./ActionCard";
import { Images, textOf } from "./Content";
import { type Entry, isSameEntry, type MessageEntry } from "./entries";
import type { Log } from "./log";
import { Milestone } from "./Milestone";

interface Props {
  log: Log;
  /** Leaves out the ways to the timeline, as for a delegate, which has none. */
  isPlain?: boolean;
}

export function Entries({ entries, ...rest }: Props & { entries: Entry[] }): ReactNode {
  return entries.map((entry) => <OneEntry key={entry.event.id} entry={entry} {...rest} />);
}

const OneEntry = memo(
  function OneEntry({ log, entry, isPlain }: Props & { entry: Entry }) {
    if (entry.type === "message") return <Message id={log.id} entry={entry} />;
    if (entry.type === "action") return <ActionCard log={log} entry={entry} />;
    if (entry.event.kind === "reply") return <Reply log={log} reply={entry.event} isPlain={isPlain} />;
    return <Milestone log={log} event={entry.event} />;
  },
  (before, after) => before.log === after.log && isSameEntry(before.entry, after.entry),
);

function Message({ id, entry: { event, isQueued, blocked } }: { id: string; entry: MessageEntry }): ReactNode {
  return (
    <>
      <div className={isQueued ? "message queued" : "message"}>
        <p>{textOf(event.content)}</p>
        <Images id={id} content={event.content} />
        {isQueued && <small>{t.chat.queued}</small>}
      </div>
      {blocked !== undefined && <Notice tone="caution">{t.chat.blocked(blocked)}</Notice>}
    </>
  );
}

function Reply({ log, reply, isPlain }: Props & { reply: EventOf<"reply"> }): ReactNode {
  const words = (type: "text" | "reasoning"): string =>
    reply.blocks
      .map((block) => (block.type === type ? block.text : ""))
      .join(type === "text" ? "" : "\n\n")
      .trim();
  return (
    <>
      {!isPlain && (
        <div className="step-mark" data-step={reply.step}>
          <Link
            href={`/c/${log.id}/step/${reply.step}`}
            aria-label={t.timeline.step(reply.step)}
            title={t.timeline.step(reply.step)}
          >
            {reply.step}
          </Link>
        </div>
      )}
      <Words text={words("text")} reasoning={words("reasoning")} />
    </>
  );
}

function Words({ text, reasoning, isThinking }: { text: string; reasoning: string; isThinking?: boolean }): ReactNode {
  return (
    <>
      {reasoning && (
        <Card icon={Brain} title={t.chat.reasoning} isOpen={isThinking}>
          <div className="nested muted">
            <Markdown text={reasoning} />
          </div>
        </Card>
      )}
      {text && <Markdown text={text} />}
    </>
  );
}

/** The reply that the model is still writing. */
export function Streaming({ log }: { log: Log }): ReactNode {
  const { text, reasoning } = useStore(log.stream);
  return <Words text={text} reasoning={reasoning} isThinking={!text} />;
}

export function Older({ log }: { log: Log }): ReactNode {
  const load = useMutation({ mutationFn: () => log.loadOlder() });
  return (
    useStore(log.branch).hasOlder && (
      <Button look="quiet" icon={History} isBusy={load.isPending} onClick={() => load.mutate()}>
        {t.chat.older}
      </Button>
    )
  );
}
