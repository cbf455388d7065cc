import { FileDiff, FileMinus, FilePlus } from "lucide-react";
import { lazy, type ReactNode, useMemo, useState } from "react";
import { t } from "../i18n";
import { Card } from "../ui/Card";
import { Button } from "../ui/controls";
import { revealed } from "../ui/format";
import { Boundary } from "../ui/states";
import { Code } from "./Code";
import { type FilePatch, splitPatch } from "./patch";

const Hunks = lazy(() => import("./Hunks"));
const ICONS = { added: FilePlus, deleted: FileMinus, changed: FileDiff };
const FILES_AT_ONCE = 100;
/** Files start closed once this many changed lines are in view. */
const OPEN_LINES = 600;

export function Tally({ of }: { of: FilePatch[] }): ReactNode {
  const sum = (side: "added" | "removed"): number => of.reduce((sum, file) => sum + file[side], 0);
  return (
    <span className="tally">
      <ins>+{sum("added")}</ins> <del>−{sum("removed")}</del>
    </span>
  );
}

export function FileChange({ file, isSplit = false }: { file: FilePatch; isSplit?: boolean }): ReactNode {
  if (!file.hunks) return <p className="aside">{file.isBinary ? t.changes.binary : t.changes.noLines}</p>;
  const text = revealed(`${file.hunks}\n`).slice(0, -1);
  return (
    <>
      <Boundary fallback={<Code text={text} />}>
        <Hunks path={file.path} text={text} isSplit={isSplit && file.kind === "changed"} />
      </Boundary>
      {file.cut && <p className="aside">{file.cut}</p>}
    </>
  );
}

export function usePatch(patch: string | undefined): FilePatch[] {
  return useMemo(() => splitPatch(patch ?? ""), [patch]);
}

export function FileChanges({ files, isSplit }: { files: FilePatch[]; isSplit?: boolean }): ReactNode {
  const [most, setMost] = useState(FILES_AT_ONCE);
  const linesThrough = (index: number): number =>
    files.slice(0, index + 1).reduce((sum, file) => sum + file.added + file.removed, 0);
  return (
    <div className="stack tight">
      {files.slice(0, most).map((file, index) => (
        <Card
          key={file.kind + file.path}
          icon={ICONS[file.kind]}
          subject={revealed(file.path)}
          aside={<Tally of={[file]} />}
          isOpen={linesThrough(index) <= OPEN_LINES}
        >
          <FileChange file={file} isSplit={isSplit} />
        </Card>
      ))}
      {files.length > most && <Button onClick={() => setMost(most + FILES_AT_ONCE)}>{t.common.more}</Button>}
    </div>
  );
}
