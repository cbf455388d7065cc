// What stands in for content that is not there, or not yet.
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import { Children, Component, type ReactNode, Suspense } from "react";
import { t } from "../i18n";
import { Button, Spinner } from "./controls";
import { Ticked } from "./Ticked";
import type { Tone } from "./toasts";

const ICONS = { plain: Info, good: CircleCheck, caution: TriangleAlert, bad: CircleAlert };

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status">
      <Spinner />
      {t.common.loading}
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Notice({
  tone = "plain",
  children,
  action,
}: {
  tone?: Tone;
  children: ReactNode;
  action?: ReactNode;
}): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`}>
      <Icon />
      <div>{Children.map(children, (child) => (typeof child === "string" ? <Ticked text={child} /> : child))}</div>
      {action}
    </div>
  );
}

export function Failure({ error, onRetry }: { error: Error | null; onRetry?: () => void }): ReactNode {
  return (
    error && (
      <div role="alert">
        <Notice tone="bad" action={onRetry && <Button onClick={onRetry}>{t.common.retry}</Button>}>
          {error.message}
        </Notice>
      </div>
    )
  );
}

export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  if (query.isError) return <Failure error={query.error} onRetry={() => void query.refetch()} />;
  return query.isPending ? <Loading /> : children(query.data);
}

/** Around code that is loaded when it is needed, which fails if the server is gone or has been upgraded. */
export class Boundary extends Component<{ children: ReactNode; fallback?: ReactNode }, { error: Error | null }> {
  override state: { error: Error | null } = { error: null };

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { children, fallback } = this.props;
    if (!this.state.error) return <Suspense fallback={fallback ?? <Loading />}>{children}</Suspense>;
    return fallback ?? <Failure error={this.state.error} onRetry={() => location.reload()} />;
  }
}
