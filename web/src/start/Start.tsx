import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { modelsQuery, serverQuery } from "../api/queries";
import { t } from "../i18n";
import { ModelForm } from "../settings/ModelForm";
import { TopBar } from "../shell/TopBar";
import { Loaded, Notice } from "../ui/states";
import { useTitle } from "../ui/useTitle";
import { NewTask } from "./NewTask";
import "./start.css";

export function Start(): ReactNode {
  const [models, server] = [useQuery(modelsQuery), useQuery(serverQuery)];
  useTitle(t.shell.newTask);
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
