import * as Menu from "@radix-ui/react-dropdown-menu";
import { useMutation, useQuery } from "@tanstack/react-query";
import {
  Code,
  Cpu,
  Download,
  Ellipsis,
  FoldVertical,
  Hammer,
  type LucideIcon,
  Pencil,
  Power,
  Trash2,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { refresh } from "../api/cache";
import { about, api, bytes, data } from "../api/client";
import { profilesQuery } from "../api/queries";
import type { Snapshot } from "../api/types";
import { t } from "../i18n";
import { TopBar } from "../shell/TopBar";
import { useCanWork } from "../team/account";
import { ShareButton } from "../team/Share";
import { Button, IconButton, TextField } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { download } from "../ui/files";
import { baseName, dollars } from "../ui/format";
import { Status } from "../ui/Status";
import { announce } from "../ui/toasts";
import { openTab } from "../workspace/openTab";
import { PullRequestButton } from "./PullRequest";

export function Header({ snapshot }: { snapshot: Snapshot }): ReactNode {
  const { id, workspace } = snapshot;
  const project = snapshot.copy_of ?? snapshot.directory;
  const limits = [workspace?.read_only && t.start.plan, workspace?.network === false && t.start.offline].filter(
    Boolean,
  );
  return (
    <TopBar>
      <div className="grows">
        <h1 className="clipped">{snapshot.title || t.chat.untitled}</h1>
        <small className="facts clipped">
          <span role="status">
            <Status of={snapshot} />
          </span>
          <span title={snapshot.cost == null ? t.cost.unpriced : undefined}>{dollars(snapshot.cost)}</span>
          <span title={project}>{baseName(project)}</span>
          <span>{snapshot.model.name}</span>
          {workspace && (
            <span>
              {[workspace.image ?? workspace.confinement ?? workspace.location ?? t.start.noSandbox, ...limits].join(
                ", ",
              )}
            </span>
          )}
        </small>
      </div>
      {useCanWork(id) && <Actions snapshot={snapshot} />}
    </TopBar>
  );
}

function Actions({ snapshot }: { snapshot: Snapshot }): ReactNode {
  const { id, workspace } = snapshot;
  const [dialog, open] = useState<"rename" | "model" | "delete">();
  const act = useMutation({
    mutationFn: (work: () => Promise<unknown>) => work(),
    onSuccess: () => refresh("standing", id),
  });
  const editor = useMutation({
    mutationFn: () => openTab(async () => (await data(api.POST("/conversations/{id}/editor", about(id)))).url),
  });
  const perform = (work: () => Promise<unknown>, done?: string) => () =>
    act.mutate(work, {
      onSuccess: () => {
        if (done) announce(done);
      },
    });
  const close = (): void => open(undefined);
  return (
    <>
      <ShareButton id={id} />
      <PullRequestButton snapshot={snapshot} />
      <Button
        icon={Code}
        title={t.menu.editor}
        aria-label={t.menu.editor}
        isBusy={editor.isPending}
        onClick={() => editor.mutate()}
      >
        <span className="wide-only">VS Code</span>
      </Button>
      <Menu.Root modal={false}>
        <Menu.Trigger asChild>
          <IconButton icon={Ellipsis} label={t.menu.title} isBusy={act.isPending} />
        </Menu.Trigger>
        <Menu.Content className="menu" align="end" sideOffset={4}>
          <Item icon={Pencil} label={t.menu.rename} onSelect={() => open("rename")} />
          <Item icon={Cpu} label={t.menu.model} onSelect={() => open("model")} />
          {workspace?.read_only && (
            <Item
              icon={Hammer}
              label={t.menu.endPlan}
              onSelect={perform(() =>
                api.PATCH("/conversations/{id}", { ...about(id), body: { settings: { plan: false } } }),
              )}
            />
          )}
          <Item
            icon={FoldVertical}
            label={t.menu.condense}
            onSelect={perform(() => api.POST("/conversations/{id}/condense", about(id)))}
          />
          <Item
            icon={Download}
            label={t.menu.export}
            onSelect={perform(async () => download(await (await bytes(id, "export")).blob(), `${id}.jsonl`))}
          />
          <Item
            icon={Power}
            label={t.menu.release}
            onSelect={perform(() => api.DELETE("/conversations/{id}/sandbox", about(id)), t.menu.released)}
          />
          <Item icon={Trash2} label={t.common.delete} onSelect={() => open("delete")} />
        </Menu.Content>
      </Menu.Root>
      {dialog === "rename" && <Rename snapshot={snapshot} onClose={close} />}
      {dialog === "model" && <SwitchModel snapshot={snapshot} onClose={close} />}
      {dialog === "delete" && <Delete snapshot={snapshot} onClose={close} />}
    </>
  );
}

function Item({ icon: Icon, label, onSelect }: { icon: LucideIcon; label: string; onSelect: () => void }): ReactNode {
  return (
    <Menu.Item onSelect={onSelect}>
      <Icon />
      {label}
    </Menu.Item>
  );
}

interface DialogProps {
  snapshot: Snapshot;
  onClose: () => void;
}

function Rename({ snapshot, onClose }: DialogProps): ReactNode {
  const [title, setTitle] = useState(snapshot.title);
  const work = (): Promise<unknown> =>
    api
      .PATCH("/conversations/{id}", { ...about(snapshot.id), body: { title } })
      .then(() => refresh("standing", snapshot.id));
  return (
    <TaskDialog title={t.menu.rename} verb={t.common.save} work={work} onClose={onClose}>
      <TextField label={t.menu.newTitle} required maxLength={100} value={title} onChange={setTitle} />
    </TaskDialog>
  );
}

function SwitchModel({ snapshot, onClose }: DialogProps): ReactNode {
  const [name, setName] = useState("");
  const profiles = useQuery(profilesQuery).data?.items ?? [];
  const work = (): Promise<unknown> =>
    api
      .POST("/conversations/{id}/model", { ...about(snapshot.id), body: { name } })
      .then(() => refresh("standing", snapshot.id));
  return (
    <TaskDialog title={t.menu.model} verb={t.menu.model} work={work} onClose={onClose}>
      <TextField
        label={t.models.model}
        hint={t.menu.modelHint}
        required
        list="profiles"
        placeholder={snapshot.model.name}
        value={name}
        onChange={setName}
      />
      <datalist id="profiles">
        {profiles.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </TaskDialog>
  );
}

function Delete({ snapshot, onClose }: DialogProps): ReactNode {
  const [, go] = useLocation();
  const work = async (): Promise<void> => {
    await api.DELETE("/conversations/{id}", about(snapshot.id));
    go("/");
    await refresh("list");
  };
  return (
    <TaskDialog title={t.menu.deleteTitle} verb={t.common.delete} isDangerous work={work} onClose={onClose}>
      <p>{snapshot.copy_of ? t.menu.deleteAttempt : t.menu.deleteHint}</p>
    </TaskDialog>
  );
}
