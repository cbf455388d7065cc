import { useQuery } from "@tanstack/react-query";
import { Eye } from "lucide-react";
import type { ReactNode } from "react";
import { modelsQuery, serverQuery } from "../api/queries";
import { t } from "../i18n";
import { ModelForm } from "../settings/ModelForm";
import { TopBar } from "../shell/TopBar";
import { useAccount } from "../team/account";
import { Empty, Loaded, Notice } from "../ui/states";
import { useTitle } from "../ui/useTitle";
import { NewTask } from "./NewTask";
import "./start.css";

export function Start(): ReactNode {
  const [models, server] = [useQuery(modelsQuery), useQuery(serverQuery)];
  const isViewer = useAccount()?.role === "viewer";
  useTitle(isViewer ? t.shell.conversations : t.shell.newTask);
  if (isViewer) {
    return (
      <>
        <TopBar />
        <Empty icon={Eye} title={t.sharing.viewer}>
          <p>{t.sharing.viewerHint}</p>
        </Empty>
      </>
    );
  }
  return (
    <>
      <TopBar />
      <div className="page">
        <div className="start stack">
          <Loaded query={models}>
            {({ usual, problem, suggestions }) =>
              usual ? (
                <Loaded query={server}>{(server) => <NewTask server={server} usualModel={usual} />}</Loaded>
              ) : (
                <>
                  <h1>{t.start.welcome}</h1>
                  <p className="muted">{t.start.needsModel}</p>
                  {problem && <Notice tone="caution">{problem}</Notice>}
                  <div className="sheet">
                    <ModelForm suggestions={suggestions} becomesUsual />
                  </div>
                </>
              )
            }
          </Loaded>
        </div>
      </div>
    </>
  );
}
