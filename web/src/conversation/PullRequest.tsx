import { useMutation, useQuery } from "@tanstack/react-query";
import { GitPullRequest } from "lucide-react";
import { type ReactNode, useState } from "react";
import { INLINE } from "../api/cache";
import { about, api, data } from "../api/client";
import { forgesQuery } from "../api/queries";
import type { Api, Snapshot } from "../api/types";
import { t } from "../i18n";
import { Button, Checkbox, Form, LinesField, TextField } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Failure, Loaded, Notice } from "../ui/states";

/** It is on offer once there is an account, and work to show. */
export function PullRequestButton({ snapshot: { id, steps, activity } }: { snapshot: Snapshot }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const hasAccount = Boolean(useQuery(forgesQuery).data?.items.length);
  const suggestion = useQuery({
    queryKey: ["pull-request", id],
    queryFn: () => data(api.GET("/conversations/{id}/pull-request", about(id))),
    enabled: isOpen,
  });
  const isBusy = activity !== "resting";
  return (
    hasAccount &&
    steps > 0 && (
      <>
        <Button
          icon={GitPullRequest}
          aria-label={t.forges.pull}
          title={isBusy ? t.timeline.pauseFirst : t.forges.pull}
          disabled={isBusy}
          onClick={() => setOpen(true)}
        >
          <span className="wide-only">{t.forges.pullShort}</span>
        </Button>
        {isOpen && (
          <Dialog title={t.forges.pull} onClose={() => setOpen(false)}>
            <Loaded query={suggestion}>{(suggestion) => <Order id={id} suggestion={suggestion} />}</Loaded>
          </Dialog>
        )}
      </>
    )
  );
}

function Order({ id, suggestion }: { id: string; suggestion: Api["PullOrder"] }): ReactNode {
  const [changes, setChanges] = useState<Partial<Api["PullOrder"]>>({});
  const body = { ...suggestion, ...changes };
  const bind = (field: "repository" | "base" | "title" | "body") => ({
    value: body[field] ?? "",
    onChange: (text: string) => setChanges({ ...changes, [field]: text }),
  });
  const open = useMutation({
    mutationFn: () => data(api.POST("/conversations/{id}/pull-request", { ...about(id), body })),
    meta: INLINE,
  });
  if (open.data) {
    const { number, url } = open.data;
    return (
      <div role="status">
        <Notice tone="good">
          {t.forges.opened(number)}{" "}
          {/^https?:/.test(url) && (
            <a href={url} target="_blank" rel="noopener noreferrer">
              {url}
            </a>
          )}
        </Notice>
      </div>
    );
  }
  return (
    <Form onSubmit={open.mutate}>
      <p className="muted">{t.forges.pullHint}</p>
      <TextField label={t.menu.newTitle} required maxLength={200} {...bind("title")} />
      <LinesField label={t.forges.description} rows={5} {...bind("body")} />
      <TextField label={t.forges.repository} className="mono" type="url" required {...bind("repository")} />
      <TextField label={t.forges.base} className="mono" placeholder={t.common.usual} {...bind("base")} />
      <Checkbox
        label={t.forges.ready}
        checked={body.ready ?? false}
        onChange={(ready) => setChanges({ ...changes, ready })}
      />
      <Failure error={open.error} />
      <div className="row end">
        <Button type="submit" look="primary" isBusy={open.isPending}>
          {t.forges.pull}
        </Button>
      </div>
    </Form>
  );
}
