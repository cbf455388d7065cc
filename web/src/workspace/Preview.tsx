import { useMutation } from "@tanstack/react-query";
import { AppWindow, ExternalLink } from "lucide-react";
import { type ReactNode, useState } from "react";
import { INLINE } from "../api/cache";
import { about, api, data } from "../api/client";
import type { Event } from "../api/types";
import { textOf } from "../conversation/Content";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { useStore } from "../store";
import { Button, Form, IconButton } from "../ui/controls";
import { Empty, Failure } from "../ui/states";
import { openTab } from "./openTab";
import "./workspace.css";

/** It may do all that a page does, but steer the app's own window. */
const SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals allow-popups allow-downloads";

export default function Preview({ log, snapshot: { id } }: PanelProps): ReactNode {
  const mentioned = portsIn(useStore(log.branch).events ?? []);
  const [typed, setTyped] = useState<string>();
  const [path, setPath] = useState("/");
  const port = typed ?? mentioned[0] ?? "";
  const link = async (port: string): Promise<string> => {
    const { url } = await data(
      api.POST("/conversations/{id}/previews", { ...about(id), body: { port: Number(port) } }),
    );
    const { pathname, search, hash } = new URL(path.replace(/^[/\\]*/, "/"), url);
    return `${url}&path=${encodeURIComponent(pathname + search + hash)}`;
  };
  const frame = useMutation({ mutationFn: link, meta: INLINE });
  const tab = useMutation({ mutationFn: () => openTab(() => link(port)) });
  const show = (port: string): void => {
    setTyped(port);
    frame.mutate(port);
  };
  return (
    <>
      <Form className="toolbar" onSubmit={() => show(port)}>
        <input
          className="port mono"
          aria-label={t.preview.port}
          placeholder={t.preview.port}
          type="number"
          required
          min={1}
          max={65535}
          value={port}
          onChange={(event) => setTyped(event.target.value)}
        />
        <input
          className="grows mono"
          aria-label={t.start.path}
          value={path}
          onChange={(event) => setPath(event.target.value)}
        />
        <Button type="submit" isBusy={frame.isPending}>
          {t.preview.open}
        </Button>
        <IconButton icon={ExternalLink} label={t.preview.newTab} disabled={!port} onClick={() => tab.mutate()} />
      </Form>
      <Failure error={frame.error} />
      {frame.data ? (
        <iframe className="preview" title={t.views.preview} src={frame.data} sandbox={SANDBOX} />
      ) : (
        <Empty icon={AppWindow} title={t.preview.title}>
          <p>{t.preview.hint}</p>
          <div className="row wraps">
            {mentioned.map((port) => (
              <Button key={port} onClick={() => show(port)}>
                localhost:{port}
              </Button>
            ))}
          </div>
        </Empty>
      )}
    </>
  );
}

/** The latest first. */
function portsIn(events: Event[]): string[] {
  const texts = events.map((event) =>
    event.kind === "action_result" ? textOf(event.content) : event.kind === "reply" ? JSON.stringify(event.blocks) : "",
  );
  const found = texts.flatMap((text) =>
    [...text.matchAll(/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d{2,5})\b/g)].map((match) => match[1] ?? ""),
  );
  return [...new Set(found.reverse())].slice(0, 4);
}
