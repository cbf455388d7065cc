import { FitAddon } from "@xterm/addon-fit";
import { type ITheme, Terminal as Xterm } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { RotateCcw } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { openSocket } from "../api/client";
import type { Api } from "../api/types";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { Button } from "../ui/controls";
import { nonce } from "../ui/nonce";
import { colour, isDark } from "../ui/theme";
import "./workspace.css";

/** A message to the server holds at most 1 MiB. */
const PIECE = 1 << 16;

export default function Terminal({ snapshot: { id } }: PanelProps): ReactNode {
  const [box, again] = [useRef<HTMLDivElement>(null), useRef<HTMLButtonElement>(null)];
  const [shell, setShell] = useState(0);
  const [ending, setEnding] = useState<string>();
  useEffect(
    () => (box.current ? connect(id, box.current, setEnding, () => again.current?.focus()) : undefined),
    [id, shell, box, again],
  );
  const restart = (): void => {
    setEnding(undefined);
    setShell(shell + 1);
  };
  return (
    <>
      <div className="toolbar">
        <small className="grows" role="status">
          {ending ?? t.terminal.hint}
        </small>
        <Button ref={again} look={ending ? "primary" : "quiet"} icon={RotateCcw} onClick={restart}>
          {t.terminal.again}
        </Button>
      </div>
      <div className="shell">
        <div ref={box} />
      </div>
    </>
  );
}

/** Returns the way to end the shell. */
function connect(id: string, box: HTMLElement, onEnd: (why: string) => void, onLeave: () => void): () => void {
  const fontFamily = getComputedStyle(box).getPropertyValue("--mono");
  const terminal = new Xterm({
    fontFamily,
    fontSize: 13,
    lineHeight: 1.2,
    theme: theme(),
    minimumContrastRatio: 4.5,
    scrollback: 5000,
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  withNonce(() => terminal.open(box));
  fit.fit();
  terminal.focus();

  const socket = openSocket(id, `terminal?columns=${terminal.cols}&rows=${terminal.rows}`);
  const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
  const send = (message: string | Uint8Array<ArrayBuffer>): void =>
    void opened.then(() => {
      if (socket.readyState === WebSocket.OPEN) socket.send(message);
    });
  const type = (keys: Uint8Array): void => {
    for (let at = 0; at < keys.length; at += PIECE) send(keys.slice(at, at + PIECE));
  };
  terminal.onData((keys) => type(new TextEncoder().encode(keys)));
  terminal.onBinary((keys) => type(Uint8Array.from(keys, (key) => key.charCodeAt(0))));
  terminal.onResize(({ cols, rows }) =>
    send(JSON.stringify({ type: "resize", columns: cols, rows } satisfies Api["TerminalMessage"])),
  );
  // Tab belongs to the shell, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler((event) => {
    if (event.key !== "Escape" || !event.shiftKey) return true;
    onLeave();
    return false;
  });

  let ending: string | undefined;
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer | string>) => {
    const said = typeof data === "string" ? (JSON.parse(data) as Api["TerminalMessage"]) : undefined;
    if (said?.type === "exit") ending = t.terminal.exited(said.exit_code);
    if (typeof data !== "string") terminal.write(new Uint8Array(data));
  };
  socket.onclose = ({ reason }) => onEnd(ending ?? (reason || t.terminal.lost));
  const observer = new ResizeObserver(() => {
    if (box.clientHeight > 0) fit.fit();
  });
  observer.observe(box);
  const unsubscribe = isDark.subscribe(() => (terminal.options.theme = theme()));
  return () => {
    unsubscribe();
    observer.disconnect();
    socket.onclose = socket.onmessage = null;
    socket.close();
    terminal.dispose();
  };
}

function theme(): ITheme {
  return {
    background: colour("surface"),
    foreground: colour("text"),
    cursor: colour("accent"),
    cursorAccent: colour("surface"),
    selectionBackground: colour("selection"),
  };
}

/** The terminal has no option for the nonce that its style sheets need, and it makes them all as it opens. */
function withNonce(open: () => void): void {
  const create = document.createElement.bind(document);
  const value = (name: string): HTMLElement => Object.assign(create(name), name === "style" && { nonce });
  Object.defineProperty(document, "createElement", { value, configurable: true });
  try {
    open();
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}
