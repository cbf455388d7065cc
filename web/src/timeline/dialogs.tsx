import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { refresh } from "../api/cache";
import { api, data, RetryKeys } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { useAccount } from "../team/account";
import { Checkbox, SelectField } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { announce } from "../ui/toasts";
import { rewind } from "./rewind";

interface Props {
  id: string;
  step: number;
  onClose: () => void;
}

export function RewindDialog({ id, step, onClose }: Props): ReactNode {
  const [parts, setParts] = useState<Api["RewindParts"]>("both");
  const options = (["both", "files", "history"] as const).map((part) => [part, t.timeline.parts[part]] as const);
  return (
    <TaskDialog
      title={t.timeline.rewindTitle(step)}
      verb={t.timeline.rewind}
      work={() => rewind(id, { step, parts })}
      onClose={onClose}
    >
      <p>{t.timeline.rewindHint}</p>
      <SelectField label={t.timeline.what} value={parts} options={options} onChange={setParts} />
    </TaskDialog>
  );
}

export function ForkDialog({ id, step, onClose }: Props): ReactNode {
  const [worktree, setWorktree] = useState(false);
  const isInTeam = useAccount() !== undefined;
  const [keys] = useState(() => new RetryKeys());
  const [, go] = useLocation();
  const work = async (): Promise<void> => {
    const body = { step, worktree };
    const { conversation, warnings } = await data(
      api.POST("/conversations/{id}/fork", { body, params: { path: { id }, header: keys.for(body) } }),
    );
    announce(
      [t.timeline.forkedTo(conversation.directory), ...warnings].join("\n"),
      warnings.length > 0 ? "caution" : "good",
    );
    void refresh("list");
    go(`/c/${conversation.id}`);
  };
  return (
    <TaskDialog title={t.timeline.forkTitle(step)} verb={t.timeline.fork} work={work} onClose={onClose}>
      <p>{t.timeline.forkHint}</p>
      {!isInTeam && <Checkbox label={t.start.worktree} checked={worktree} onChange={setWorktree} />}
    </TaskDialog>
  );
}
