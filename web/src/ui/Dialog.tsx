import * as Radix from "@radix-ui/react-dialog";
import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { INLINE } from "../api/cache";
import { t } from "../i18n";
import { Button, Form, IconButton } from "./controls";
import { Failure } from "./states";
import { isTouch } from "./touch";

interface Props {
  title: string;
  className?: string;
  onClose: () => void;
  children: ReactNode;
}

/** It is open for as long as it is drawn. */
export function Dialog({ title, className = "", onClose, children }: Props): ReactNode {
  const content = useRef<HTMLDivElement>(null);
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  return (
    <Radix.Root open onOpenChange={onClose}>
      <Radix.Portal>
        <Radix.Overlay className="overlay" />
        <Radix.Content
          className={`dialog ${className}`}
          aria-describedby={undefined}
          onOpenAutoFocus={spareKeyboard}
          // A stray click must not discard what has been typed.
          onInteractOutside={(event) => {
            if (content.current?.querySelector("form")) event.preventDefault();
          }}
          ref={content}
          onCloseAutoFocus={() => opener?.focus()}
        >
          <Radix.Title>{title}</Radix.Title>
          {children}
          <div className="dialog-close">
            <IconButton icon={X} label={t.common.close} onClick={onClose} />
          </div>
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

/** A form that closes once `work` has succeeded, and otherwise stays as it was filled in, with the reason. */
export function TaskDialog({
  verb,
  isDangerous,
  work,
  children,
  ...rest
}: Props & { verb: string; isDangerous?: boolean; work: () => Promise<unknown> }): ReactNode {
  const task = useMutation({ mutationFn: work, meta: INLINE, onSuccess: rest.onClose });
  return (
    <Dialog {...rest}>
      <Form onSubmit={task.mutate}>
        {children}
        <Failure error={task.error} />
        <div className="row end">
          <Button onClick={rest.onClose}>{t.common.cancel}</Button>
          <Button type="submit" look={isDangerous ? "danger" : "primary"} isBusy={task.isPending}>
            {verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

/** Focus on a field would cover half of a phone with its keyboard. */
function spareKeyboard(event: Event): void {
  if (!isTouch) return;
  event.preventDefault();
  (event.target as HTMLElement).focus();
}
