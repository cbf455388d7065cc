import * as Collapsible from "@radix-ui/react-collapsible";
import { ChevronRight, type LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";

interface Props {
  icon: LucideIcon;
  title?: string;
  subject?: string;
  aside?: ReactNode;
  /** It follows this until the user has opened or closed it. */
  isOpen?: boolean;
  children: ReactNode;
}

/** What is inside is not drawn while it is closed. */
export function Card({ icon: Icon, title, subject, aside, isOpen = false, children }: Props): ReactNode {
  const [chosen, choose] = useState<boolean>();
  return (
    <Collapsible.Root className="card" open={chosen ?? isOpen} onOpenChange={choose}>
      <Collapsible.Trigger className="card-head">
        <ChevronRight className="chevron" />
        <Icon />
        {title && <span className="card-title">{title}</span>}
        <span className="card-subject">{subject}</span>
        {aside}
      </Collapsible.Trigger>
      <Collapsible.Content className="card-body">{children}</Collapsible.Content>
    </Collapsible.Root>
  );
}
