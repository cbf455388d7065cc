import { useQuery } from "@tanstack/react-query";
import { Globe } from "lucide-react";
import type { ReactNode } from "react";
import { about, api, data } from "../api/client";
import { hasImages, Images } from "../conversation/Content";
import { entriesOf } from "../conversation/entries";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { useStore } from "../store";
import { revealed } from "../ui/format";
import { Empty, Loaded, Notice } from "../ui/states";
import "./workspace.css";

export default function Browser({ log, snapshot: { id } }: PanelProps): ReactNode {
  const view = useQuery({
    queryKey: ["browser", id],
    queryFn: () => data(api.GET("/conversations/{id}/browser", about(id))),
    refetchInterval: 1000,
    gcTime: 0,
  });
  const screenshots = entriesOf(useStore(log.branch).events ?? []).flatMap((entry) =>
    entry.type === "action" &&
    entry.event.tool.startsWith("browser_") &&
    entry.result &&
    hasImages(entry.result.content)
      ? [entry.result.content]
      : [],
  );
  const last = screenshots.at(-1);
  return (
    <Loaded query={view}>
      {({ tab }) =>
        tab ? (
          <>
            <div className="toolbar">
              <span className="status active">{t.browser.live}</span>
              <span className="address clipped">{revealed(tab.url)}</span>
            </div>
            <div className="panel-body" tabIndex={0}>
              <img className="screen" src={`data:image/jpeg;base64,${tab.image}`} alt={tab.title || tab.url} />
            </div>
          </>
        ) : last ? (
          <div className="panel-body stack">
            <Notice>{t.browser.last}</Notice>
            <Images id={id} content={last} />
          </div>
        ) : (
          <Empty icon={Globe} title={t.browser.closed}>
            <p>{t.browser.hint}</p>
          </Empty>
        )
      }
    </Loaded>
  );
}
