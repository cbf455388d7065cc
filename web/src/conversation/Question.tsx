import { useMutation } from "@tanstack/react-query";
import { ShieldQuestion } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import { INLINE, refresh } from "../api/cache";
import { api } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Code } from "../text/Code";
import { FileChanges } from "../text/Diff";
import { filePatch } from "../text/patch";
import { Button, Form } from "../ui/controls";
import { revealed } from "../ui/format";
import { Failure, Notice } from "../ui/states";
import { Ticked } from "../ui/Ticked";
import { useSettled } from "../ui/useSettled";

/** An action that waits for approval. Give it the question's id as its key, so that it is never reused for the next. */
export function Question({
  id,
  question,
  onAnswered,
}: {
  id: string;
  question: Api["Question"];
  onAnswered: () => void;
}): ReactNode {
  const [reason, setReason] = useState("");
  // The next question comes in the same place, and the second click of a double one must not answer it.
  const isReady = useSettled(true, 400, false);
  const decide = useMutation({
    meta: INLINE,
    mutationFn: (decision: Api["Decision"]) =>
      api.POST("/conversations/{id}/approvals/{question}", {
        params: { path: { id, question: String(question.id) } },
        body: { action: question.action, ...decision },
      }),
    onSuccess: onAnswered,
    onSettled: () => refresh("standing", id),
  });
  const disabled = !isReady || decide.isPending;
  const [hasMore, setMore] = useState(false);
  const watch = useCallback((box: HTMLElement | null) => (box ? watchOverflow(box, setMore) : undefined), []);
  const rules = question.remember ?? [];
  return (
    <section className="question stack tight" aria-label={t.approvals.needed}>
      <div className="row">
        <ShieldQuestion />
        <strong role="alert" className="grows">
          {question.delegate ? t.approvals.delegateAsks : t.approvals.needed}
        </strong>
        <span className={`badge ${question.risk === "high" ? "bad" : question.risk === "low" ? "" : "caution"}`}>
          {t.approvals.risks[question.risk]}
        </span>
      </div>
      <div ref={watch} className="question-subject" tabIndex={0}>
        <div className="stack tight">
          <p className="muted">
            <Ticked text={revealed(question.reason)} />
          </p>
          <Subject tool={question.tool} subject={question.subject} />
          {rules.length > 0 && (
            <small>
              {t.approvals.wouldAllow} <code>{revealed(rules.join(", "))}</code>
            </small>
          )}
        </div>
      </div>
      {hasMore && <Notice tone="caution">{t.approvals.moreBelow}</Notice>}
      <Failure error={decide.error} />
      <Form className="row wraps" onSubmit={() => decide.mutate({ answer: "reject", reason: reason.trim() || null })}>
        <Button look="primary" disabled={disabled} onClick={() => decide.mutate({ answer: "approve" })}>
          {t.approvals.approve}
        </Button>
        {rules.length > 0 && (
          <Button disabled={disabled} onClick={() => decide.mutate({ answer: "approve_always" })}>
            {t.approvals.always}
          </Button>
        )}
        <Button type="submit" disabled={disabled}>
          {t.approvals.reject}
        </Button>
        <input
          aria-label={t.approvals.why}
          placeholder={t.approvals.why}
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      </Form>
    </section>
  );
}

/** Many systems draw no scroll bar, so nothing else would show that a command goes on. */
function watchOverflow(box: HTMLElement, tell: (hasMore: boolean) => void): () => void {
  const look = (): void => tell(box.scrollHeight - box.scrollTop - box.clientHeight > 4);
  const observer = new ResizeObserver(look);
  [box, ...box.children].forEach((part) => observer.observe(part));
  box.onscroll = look;
  return () => observer.disconnect();
}

function Subject({ tool, subject }: { tool: string; subject: Api["Subject"] }): ReactNode {
  switch (subject.type) {
    case "command":
      return <Code text={revealed(subject.command)} language="bash" />;
    case "code":
      return <Code text={revealed(subject.code)} language="python" />;
    case "edit":
      return <FileChanges files={subject.files.map(({ path, diff }) => filePatch(path, diff))} />;
    case "outside_command":
      return (
        <>
          <Notice tone="bad">{t.approvals.outside(revealed(subject.directory))}</Notice>
          <Code text={revealed(subject.command)} language="bash" />
        </>
      );
    case "path":
      return (
        <Notice tone="caution">
          {(subject.write ? t.approvals.writePath : t.approvals.readPath)(revealed(subject.path))}
        </Notice>
      );
    case "call":
      return <Code text={revealed(`${tool} ${JSON.stringify(subject.arguments, null, 2)}`)} />;
  }
}
