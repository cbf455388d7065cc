import { useQuery } from "@tanstack/react-query";
import {
  AppWindow,
  ChartColumn,
  Columns3,
  FileDiff,
  FileQuestion,
  FolderTree,
  Globe,
  History,
  MessageSquare,
  PanelLeftClose,
  PanelLeftOpen,
  SquareTerminal,
} from "lucide-react";
import { lazy, type ReactNode, useEffect, useState } from "react";
import { Link } from "wouter";
import { refresh } from "../api/cache";
import { attemptsQuery, snapshotQuery } from "../api/queries";
import { t } from "../i18n";
import { TopBar } from "../shell/TopBar";
import { useStore } from "../store";
import { useCanWork } from "../team/account";
import { IconButton } from "../ui/controls";
import { Boundary, Empty, Loaded } from "../ui/states";
import { keepInView } from "../ui/keepInView";
import { useTitle } from "../ui/useTitle";
import { Chat } from "./Chat";
import "./conversation.css";
import { Header } from "./Header";
import { useLog } from "./useLog";

/** Those that are `kept` hold something that must outlast a look at another: a shell, an edit, a page. */
const VIEWS = [
  { name: "changes", icon: FileDiff, kept: false, Panel: lazy(() => import("../workspace/Changes")) },
  { name: "timeline", icon: History, kept: false, Panel: lazy(() => import("../timeline/Timeline")) },
  { name: "attempts", icon: Columns3, kept: false, Panel: lazy(() => import("../timeline/Attempts")) },
  { name: "files", icon: FolderTree, kept: true, Panel: lazy(() => import("../workspace/Files")) },
  { name: "terminal", icon: SquareTerminal, kept: true, Panel: lazy(() => import("../workspace/Terminal")) },
  { name: "browser", icon: Globe, kept: false, Panel: lazy(() => import("../workspace/Browser")) },
  { name: "preview", icon: AppWindow, kept: true, Panel: lazy(() => import("../workspace/Preview")) },
  { name: "cost", icon: ChartColumn, kept: false, Panel: lazy(() => import("../cost/Cost")) },
] as const;
/** They need no sandbox. */
const READABLE = ["changes", "timeline", "cost"];

export function Conversation({ id, view, step: named }: { id: string; view?: string; step?: string }): ReactNode {
  const log = useLog(id);
  const { error } = useStore(log.branch);
  const snapshot = useQuery(snapshotQuery(id));
  const hasAttempts = Boolean(useQuery(attemptsQuery(id)).data?.items.length);
  const step = view === "step" && /^\d{1,15}$/.test(named ?? "") ? Number(named) : undefined;
  const canWork = useCanWork(id);
  const views = VIEWS.filter(({ name }) => canWork || READABLE.includes(name));
  const shown = views.find(({ name }) => name === (view === "step" ? "timeline" : view));
  const [isAlone, setAlone] = useState(false);
  const [kept, setKept] = useState<string[]>([]);
  if (shown?.kept && !kept.includes(shown.name)) setKept([...kept, shown.name]);
  // The terminal and VS Code change files without an event.
  const showsFiles = shown?.name === "files";
  useEffect(() => {
    if (showsFiles) void refresh("work", id);
  }, [id, showsFiles]);
  useTitle(
    snapshot.data && `${snapshot.data.questions.length > 0 ? "● " : ""}${snapshot.data.title || t.chat.untitled}`,
  );

  if (error) {
    return (
      <>
        <TopBar />
        <Empty icon={FileQuestion} title={t.chat.cannotOpen}>
          <p>{error.message}</p>
          <Link href="/">{t.shell.newTask}</Link>
        </Empty>
      </>
    );
  }
  return (
    <>
      {snapshot.data ? (
        <Header snapshot={snapshot.data} />
      ) : (
        <TopBar>
          <h1 className="muted">{t.common.loading}</h1>
        </TopBar>
      )}
      <nav className="tabs" aria-label={t.views.title}>
        <Link href={`/c/${id}`} aria-current={!shown && "page"}>
          <MessageSquare />
          {t.views.chat}
          {Boolean(snapshot.data?.questions.length) && (
            <span className="dot" role="img" aria-label={t.approvals.needed} />
          )}
        </Link>
        {views
          .filter(({ name }) => name !== "attempts" || hasAttempts)
          .map(({ name, icon: Icon }) => (
            <Link
              key={name}
              href={`/c/${id}/${name}`}
              aria-current={name === shown?.name && "page"}
              ref={name === shown?.name ? keepInView : undefined}
            >
              <Icon />
              {t.views[name]}
            </Link>
          ))}
        {shown && shown.name !== "attempts" && (
          <IconButton
            icon={isAlone ? PanelLeftOpen : PanelLeftClose}
            label={isAlone ? t.views.showChat : t.views.hideChat}
            onClick={() => setAlone(!isAlone)}
          />
        )}
      </nav>
      <div className="panes" data-view={shown?.name} data-alone={isAlone}>
        <Chat log={log} snapshot={snapshot.data} step={step} />
        {views
          .filter(({ name }) => name === shown?.name || kept.includes(name))
          .map(({ name, Panel }) => (
            <section key={name} className="panel" aria-label={t.views[name]} hidden={name !== shown?.name}>
              <Boundary>
                {snapshot.data ? (
                  <Panel log={log} snapshot={snapshot.data} step={step} />
                ) : (
                  <Loaded query={snapshot}>{() => null}</Loaded>
                )}
              </Boundary>
            </section>
          ))}
      </div>
    </>
  );
}
