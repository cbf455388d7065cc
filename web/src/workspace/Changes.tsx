import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Download, FileDiff } from "lucide-react";
import { type ReactNode, useState } from "react";
import { diffQuery } from "../api/queries";
import type { Api } from "../api/types";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { FileChanges, Tally, usePatch } from "../text/Diff";
import { IconButton, Segments } from "../ui/controls";
import { download } from "../ui/files";
import { Empty, Loaded, Notice } from "../ui/states";

export default function Changes({ snapshot }: PanelProps): ReactNode {
  return (
    <div className="panel-body">
      {snapshot.steps > 0 ? <Patch id={snapshot.id} /> : <Empty icon={FileDiff} title={t.changes.none} />}
    </div>
  );
}

/** What one step changed, or else all of them. */
export function Patch({ id, step }: { id: string; step?: number }): ReactNode {
  const diff = useQuery({ ...diffQuery(id, step), placeholderData: keepPreviousData });
  const files = usePatch(diff.data?.patch);
  const [layout, setLayout] = useState(() => (innerWidth < 700 || step !== undefined ? "unified" : "split"));
  return (
    <Loaded query={diff}>
      {(found) => (
        <div className="stack" aria-busy={diff.isPlaceholderData}>
          {files.length > 0 && (
            <div className="row">
              <strong>{t.changes.files(files.length)}</strong>
              <Tally of={files} />
              <span className="grows" />
              <Segments
                label={t.changes.layout}
                value={layout}
                onChange={setLayout}
                options={[
                  ["split", t.changes.split],
                  ["unified", t.changes.unified],
                ]}
              />
              <IconButton
                icon={Download}
                label={t.changes.download}
                onClick={() => download(bytesOf(found), `${id.slice(0, 8)}.patch`)}
              />
            </div>
          )}
          {found.warnings.map((warning) => (
            <Notice key={warning}>{warning}</Notice>
          ))}
          {files.length > 0 ? (
            <FileChanges files={files} isSplit={layout === "split"} />
          ) : step === undefined ? (
            <Empty icon={FileDiff} title={t.changes.none}>
              <p>{t.changes.noneHint}</p>
            </Empty>
          ) : (
            <p className="muted">{t.changes.noneInStep}</p>
          )}
        </div>
      )}
    </Loaded>
  );
}

function bytesOf({ patch, base64 }: Api["Diff"]): BlobPart {
  return base64 ? Uint8Array.from(atob(base64), (char) => char.charCodeAt(0)) : patch;
}
