import { useMutation, useQuery } from "@tanstack/react-query";
import { FolderOpen } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { INLINE, refresh } from "../api/cache";
import { api, data, RetryKeys } from "../api/client";
import { profilesQuery, secretsQuery } from "../api/queries";
import type { Api } from "../api/types";
import { useDraft } from "../conversation/draft";
import { MessageBox } from "../conversation/MessageBox";
import { t } from "../i18n";
import { saved, useStore } from "../store";
import { useAccount } from "../team/account";
import { Button, Checkbox, Field, Form, SelectField, TextField } from "../ui/controls";
import { baseName } from "../ui/format";
import { Failure, Notice } from "../ui/states";
import { type Choices, NO_CHOICES, requestFor } from "./choices";
import { PlacePicker } from "./PlacePicker";

const lastDirectory = saved("directory");
/** They last as long as the text does, so that a task never starts without the limits that it was given. */
const chosen = saved("choices", "sessionStorage");

export function NewTask({ server, usualModel }: { server: Api["ServerInfo"]; usualModel: string }): ReactNode {
  const isInTeam = useAccount() !== undefined;
  const choices: Choices = {
    ...NO_CHOICES,
    directory: firstDirectory(server.roots),
    ...(JSON.parse(useStore(chosen) || "{}") as Partial<Choices>),
  };
  const choose = (change: Partial<Choices>): void => chosen.set(JSON.stringify({ ...choices, ...change }));
  const [hasMore] = useState(Boolean(choices.confirm || choices.maxCost || choices.worktree || choices.secrets.length));
  const [isPicking, setPicking] = useState(false);
  const [keys] = useState(() => new RetryKeys());
  const [, go] = useLocation();
  const draft = useDraft("new");
  const profiles = useQuery(profilesQuery).data?.items ?? [];
  const secrets = useQuery(secretsQuery).data?.items.filter((name) => !/^(LLM|IRONHAND)_/.test(name)) ?? [];
  // A person's own folder is no workspace, and stands for this one in it.
  const folder = isInTeam && choices.directory === server.roots[0] ? `${choices.directory}/scratch` : choices.directory;
  const isSeveral = choices.attempts !== "1";

  const start = useMutation({
    meta: INLINE,
    mutationFn: async () => {
      const hasFiles = draft.files.length > 0;
      if (hasFiles && isSeveral) throw new Error(t.start.noAttachments);
      // Files need a workspace to go to, so the message follows them.
      const body = { ...requestFor(choices), message: hasFiles ? undefined : draft.text };
      const { id } = await data(api.POST("/conversations", { body, params: { header: keys.for(body) } }));
      if (hasFiles) await draft.send(id);
      else draft.clear();
      return id;
    },
    onSuccess: (id) => {
      lastDirectory.set(choices.directory);
      chosen.set("");
      void refresh("list");
      go(isSeveral ? `/c/${id}/attempts` : `/c/${id}`);
    },
  });

  const sandboxes: [string, string][] = [
    ["", server.is_sandboxed ? t.start.usualSandbox(server.backend) : t.start.noSandbox],
    ...((server.is_sandboxed
      ? [
          ["offline", t.start.offline],
          ["plan", t.start.plan],
        ]
      : [["native", "native"]]) as [string, string][]),
    ...server.images.map((name): [string, string] => [`image:${name}`, t.start.image(name)]),
  ];
  return (
    <Form
      onSubmit={() => {
        if (!draft.isEmpty && !start.isPending) start.mutate();
      }}
    >
      <h1>{t.start.title}</h1>
      <MessageBox draft={draft} label={t.start.task} placeholder={t.start.placeholder} rows={4}>
        <Button type="submit" look="primary" disabled={draft.isEmpty} isBusy={start.isPending}>
          {t.start.verb}
        </Button>
      </MessageBox>
      <Failure error={start.error} />
      {!server.is_sandboxed && !choices.sandbox && <Notice tone="caution">{t.sandbox.absent}</Notice>}
      <div className="choices">
        <Field label={choices.repository ? t.forges.repository : t.start.folder}>
          {(ties) => (
            <button
              type="button"
              className="picker"
              title={choices.repository || folder}
              onClick={() => setPicking(true)}
              {...ties}
            >
              <FolderOpen />
              <span className="clipped">
                {choices.repository ? `${baseName(choices.repository)} · ${choices.base}` : baseName(folder)}
              </span>
            </button>
          )}
        </Field>
        <SelectField
          label={t.models.model}
          value={choices.model}
          onChange={(model) => choose({ model })}
          options={[["", usualModel], ...profiles.map(({ name }) => [name, name] as const)]}
        />
        <SelectField
          label={t.sandbox.title}
          value={choices.sandbox}
          onChange={(sandbox) => choose({ sandbox })}
          options={sandboxes}
        />
        <div className="wide">
          <TextField
            label={t.start.check}
            hint={t.start.checkHint}
            className="mono"
            placeholder="npm test"
            value={choices.check}
            onChange={(check) => choose({ check })}
          />
        </div>
        <TextField
          label={t.attempts.title}
          hint={t.start.attemptsHint}
          type="number"
          required
          min={1}
          max={32}
          value={choices.attempts}
          onChange={(attempts) => choose({ attempts })}
        />
      </div>
      <details open={hasMore}>
        <summary>{t.start.more}</summary>
        <div className="choices">
          <SelectField
            label={t.approvals.ask}
            value={choices.confirm}
            onChange={(confirm) => choose({ confirm })}
            options={[["", t.common.usual], ...Object.entries(t.approvals.policies)]}
          />
          <TextField
            label={t.approvals.maxCost}
            type="number"
            min={0.01}
            step="any"
            value={choices.maxCost}
            onChange={(maxCost) => choose({ maxCost })}
          />
          <div className="whole stack tight">
            {!isInTeam && (
              <Checkbox
                label={t.start.worktree}
                disabled={isSeveral}
                checked={choices.worktree && !isSeveral}
                onChange={(worktree) => choose({ worktree })}
              />
            )}
            {secrets.map((name) => (
              <Checkbox
                key={name}
                label={t.start.secret(name)}
                checked={choices.secrets.includes(name)}
                onChange={(is) =>
                  choose({ secrets: is ? [...choices.secrets, name] : choices.secrets.filter((it) => it !== name) })
                }
              />
            ))}
          </div>
        </div>
      </details>
      {isPicking && (
        <PlacePicker roots={server.roots} choices={choices} onPick={choose} onClose={() => setPicking(false)} />
      )}
    </Form>
  );
}

function firstDirectory(roots: string[]): string {
  const last = lastDirectory.get();
  return roots.some((root) => `${last}/`.startsWith(`${root}/`)) ? last : (roots[0] ?? "");
}
