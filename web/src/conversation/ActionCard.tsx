import { type ReactNode, useLayoutEffect, useRef, useSyncExternalStore } from "react";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Code } from "../text/Code";
import { FileChange, FileChanges, Tally } from "../text/Diff";
import { Markdown } from "../text/Markdown";
import { type FilePatch, filePatch } from "../text/patch";
import { Card } from "../ui/Card";
import { Spinner } from "../ui/controls";
import { revealed } from "../ui/format";
import { hasImages, Images, textOf } from "./Content";
import { Delegate } from "./Delegate";
import type { ActionEntry } from "./entries";
import type { Log } from "./log";
import { TestCounts, TestFailures } from "./Tests";
import { argument, describeTool, subjectOf } from "./tools";

const SHORT_EDIT = 40;

interface Props {
  log: Log;
  entry: ActionEntry;
}

export function ActionCard({ log, entry }: Props): ReactNode {
  const {
    event: { tool, arguments: all },
    result,
  } = entry;
  const details = result?.details;
  if (details?.type === "answer") return <Markdown text={details.text} />;
  const files = editsOf(details);
  const isTelling = result
    ? result.outcome === "failed" ||
      hasImages(result.content) ||
      failuresOf(details).length > 0 ||
      (files.length === 1 && files.every((file) => file.added + file.removed <= SHORT_EDIT))
    : entry.stage === "started" && ["terminal", "python", "run_tests", "task"].includes(tool);
  const subject =
    details?.type === "tests" ? details.command : files.map((file) => file.path).join(", ") || subjectOf(tool, all);
  return (
    <Card
      {...describeTool(tool, all)}
      subject={revealed(subject)}
      aside={<Outcome entry={entry} files={files} />}
      isOpen={isTelling}
    >
      <Call log={log} entry={entry} isEdit={files.length > 0} />
      {entry.calls && (
        <div className="nested stack tight">
          {entry.calls.map((call) => (
            <ActionCard key={call.event.id} log={log} entry={call} />
          ))}
        </div>
      )}
      {result ? (
        <Result id={log.id} tool={tool} result={result} files={files} />
      ) : (
        tool !== "task" && <LiveOutput log={log} action={entry.event.id} />
      )}
    </Card>
  );
}

function Outcome({ entry: { stage, result }, files }: { entry: ActionEntry; files: FilePatch[] }): ReactNode {
  if (!result)
    return stage === "started" ? (
      <span role="img" aria-label={t.status.running}>
        <Spinner />
      </span>
    ) : (
      <span className={`badge ${stage === "asking" ? "caution" : ""}`}>{t.outcome[stage]}</span>
    );
  const { outcome, details } = result;
  if (outcome !== "done")
    return <span className={`badge ${outcome === "failed" ? "bad" : "caution"}`}>{t.outcome[outcome]}</span>;
  if (files.length > 0) return <Tally of={files} />;
  if (details?.type !== "command" && details?.type !== "tests") return null;
  const report = details.type === "tests" ? details.report : undefined;
  return (
    <>
      {report && <TestCounts report={report} />}
      {details.exit_code == null ? (
        <span className="badge caution">{t.outcome.unfinished}</span>
      ) : (
        details.exit_code !== 0 &&
        !report?.failed && <span className="badge bad">{t.outcome.exit(details.exit_code)}</span>
      )}
    </>
  );
}

/** What was asked for, as far as the card's head cannot show that. */
function Call({ log, entry, isEdit }: Props & { isEdit: boolean }): ReactNode {
  const { tool, arguments: all } = entry.event;
  const text = (name: string): string => argument(all, name) ?? "";
  switch (tool) {
    case "terminal":
      return /\n|.{45}/.test(text("command")) && <Code text={revealed(text("command"))} language="bash" />;
    case "python":
      return <Code text={revealed(text("code"))} language="python" />;
    case "think":
      return (
        <div className="nested">
          <Markdown text={text("thought")} />
        </div>
      );
    case "task":
      return entry.stage === "started" && <Delegate parent={log.id} entry={entry} />;
    case "run_tests":
    case "task_tracker":
      return null;
    default:
      return (
        !isEdit &&
        Object.keys(all ?? {}).length > 0 && <Code text={revealed(JSON.stringify(all, null, 2))} language="json" />
      );
  }
}

function Result({
  id,
  tool,
  result,
  files,
}: {
  id: string;
  tool: string;
  result: Api["ActionResult"];
  files: FilePatch[];
}): ReactNode {
  const [failures, text] = [failuresOf(result.details), textOf(result.content)];
  if (files[0])
    return files.length === 1 ? (
      <FileChange file={files[0]} />
    ) : (
      <div className="nested">
        <FileChanges files={files} />
      </div>
    );
  if (failures.length > 0) return <TestFailures failures={failures} />;
  if (result.outcome === "done" && (tool === "think" || result.details?.type === "delegation")) return null;
  return (
    <>
      {text && <Code text={text} />}
      <Images id={id} content={result.content} />
    </>
  );
}

function LiveOutput({ log, action }: { log: Log; action: number }): ReactNode {
  const text = useSyncExternalStore(log.stream.subscribe, () => log.stream.get().output[action]);
  const box = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return text ? (
    <pre ref={box} className="code" tabIndex={0}>
      {text}
    </pre>
  ) : (
    <p className="aside">{t.chat.noOutput}</p>
  );
}

function editsOf(details: Api["ActionResult"]["details"]): FilePatch[] {
  const files = details?.type === "edit" ? [details] : details?.type === "patch" ? details.files : [];
  return files.map(({ path, diff }) => filePatch(path, diff));
}

function failuresOf(details: Api["ActionResult"]["details"]): Api["TestFailure"][] {
  return (details?.type === "tests" ? details.report?.failures : undefined) ?? [];
}
