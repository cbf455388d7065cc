import { X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../i18n";
import { useStore } from "../store";
import { IconButton } from "./controls";
import { Ticked } from "./Ticked";
import { dismiss, toasts } from "./toasts";

export function Toaster(): ReactNode {
  return (
    <div className="toasts" aria-live="polite">
      {useStore(toasts).map(({ text, tone }) => (
        <div key={text} className={`toast ${tone}`}>
          <span>
            <Ticked text={text} />
          </span>
          <IconButton icon={X} label={t.common.dismiss} onClick={() => dismiss(text)} />
        </div>
      ))}
    </div>
  );
}
