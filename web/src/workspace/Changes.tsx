import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Download, FileDiff } from "lucide-react";
import { type ReactNode, useState } from "react";
import { about, api, Refusal } from "../api/client";
import { diffQuery } from "../api/queries";
import type { Api } from "../api/types";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { Store, useStore } from "../store";
import { FileChanges, Tally, usePatch } from "../text/Diff";
import { IconButton, Segments } from "../ui/controls";
import { download } from "../ui/files";
import { Empty, Loaded, Notice } from "../ui/states";

const phone = matchMedia("(width < 700px)");
const isNarrow = new Store(phone.matches);
phone.addEventListener("change", () => isNarrow.set(phone.matches));

export default function Changes({ snapshot: { id, steps, is_awake } }: PanelProps): ReactNode {
  // If that finds the user's own edits, its event has the diff read again.
  useQuery({
    queryKey: ["checkpoint", id],
    queryFn: async () => (await api.POST("/conversations/{id}/checkpoint", about(id))).response.ok,
    enabled: steps > 0,
  });
  return (
    <div className="panel-body stack">
      {steps > 0 ? <Patch id={id} /> : <Empty icon={FileDiff} title={t.changes.none} />}
      {steps > 0 && !is_awake && <small>{t.changes.asleep}</small>}
    </div>
  );
}

/** What one step changed, or else all of them. */
export function Patch({ id, step }: { id: string; step?: number }): ReactNode {
  const diff = useQuery({ ...diffQuery(id, step), placeholderData: keepPreviousData });
  const files = usePatch(diff.data?.patch);
  const [chosen, setLayout] = useState<string>();
  const lacksRoom = useStore(isNarrow);
  const layout = chosen ?? (lacksRoom || step !== undefined ? "unified" : "split");
  if (diff.error instanceof Refusal && diff.error.code === "not_found") return <Notice>{diff.error.message}</Notice>;
  return (
    <Loaded query={diff}>
      {(found) => (
        <div className="stack" aria-busy={diff.isPlaceholderData}>
          {files.length > 0 && (
            <div className="row wraps">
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
