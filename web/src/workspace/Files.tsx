import { FileText, RefreshCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { refresh } from "../api/cache";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { IconButton } from "../ui/controls";
import { Empty } from "../ui/states";
import { editsIn } from "./edits";
import { FileTree } from "./FileTree";
import { FileView } from "./FileView";
import "./workspace.css";

export default function Files({ snapshot: { id } }: PanelProps): ReactNode {
  // Coming back leads to what was left unsaved.
  return <Explorer id={id} first={editsIn(id)[0]} />;
}

/** With a `step`, the files as they were then, which cannot be changed. */
export function Explorer({ id, step, first }: { id: string; step?: number; first?: string }): ReactNode {
  const [path, setPath] = useState(first);
  return (
    <div className="explorer" data-open={path !== undefined}>
      <div className="explorer-tree">
        {step === undefined && (
          <div className="toolbar">
            <strong className="grows">{t.views.files}</strong>
            <IconButton icon={RefreshCw} label={t.common.reload} onClick={() => void refresh("work", id)} />
          </div>
        )}
        <FileTree id={id} step={step} chosen={path} onChoose={setPath} />
      </div>
      <div className="explorer-file">
        {path === undefined ? (
          <Empty icon={FileText} title={t.files.choose} />
        ) : (
          <FileView key={path} id={id} path={path} step={step} onBack={() => setPath(undefined)} />
        )}
      </div>
    </div>
  );
}
