// What the lists of models, secrets, servers and skills have in common.
import { type LucideIcon, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { refresh } from "../api/cache";
import { t } from "../i18n";
import { Button, IconButton } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { Empty } from "../ui/states";

interface ListProps {
  icon: LucideIcon;
  none: string;
  add: string;
  onAdd: () => void;
  children: ReactNode[];
}

export function List({ icon, none, add, onAdd, children }: ListProps): ReactNode {
  return (
    <>
      {children.length > 0 ? (
        <ul className="items">{children}</ul>
      ) : (
        <div className="items">
          <Empty icon={icon} title={none} />
        </div>
      )}
      <div>
        <Button icon={Plus} onClick={onAdd}>
          {add}
        </Button>
      </div>
    </>
  );
}

interface ItemProps {
  name: string;
  badge?: string | false;
  detail?: ReactNode;
  remove?: () => Promise<unknown>;
  /** What goes with it when it is removed. */
  warning?: string;
  children?: ReactNode;
}

export function Item({ name, badge, detail, remove, warning, children }: ItemProps): ReactNode {
  const [isAsking, setAsking] = useState(false);
  return (
    <li className="row wraps">
      <div className="grows">
        <strong>{name}</strong> {badge && <span className="badge">{badge}</span>}
        {detail && <small>{detail}</small>}
      </div>
      <div className="row item-actions">
        {children}{" "}
        {remove && <IconButton icon={Trash2} label={t.common.removeNamed(name)} onClick={() => setAsking(true)} />}
      </div>
      {remove && isAsking && (
        <TaskDialog
          title={t.common.removeNamed(name)}
          verb={t.common.remove}
          isDangerous
          work={() => saving(remove())}
          onClose={() => setAsking(false)}
        >
          <p>{warning ?? t.common.forGood}</p>
        </TaskDialog>
      )}
    </li>
  );
}

export async function saving(request: Promise<unknown>): Promise<void> {
  await request;
  await refresh("settings");
}
