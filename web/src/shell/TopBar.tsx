import { Menu } from "lucide-react";
import { createContext, type ReactNode, use } from "react";
import { t } from "../i18n";
import { IconButton } from "../ui/controls";

export const OpenMenu = createContext<(() => void) | undefined>(undefined);

/** On a narrow screen it has the way to the sidebar. With nothing else in it, it is only there. */
export function TopBar({ children }: { children?: ReactNode }): ReactNode {
  return (
    <header className={children ? "top-bar" : "top-bar narrow-only"}>
      <span className="narrow-only">
        <IconButton icon={Menu} label={t.shell.menu} onClick={use(OpenMenu)} />
      </span>
      {children ?? <strong>Ironhand</strong>}
    </header>
  );
}
