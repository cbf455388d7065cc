// The real `ironhand serve`, with a home and a project of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Api } from "../../src/api/types";
import { KEY, type Model } from "./model";

const BINARY =
  process.env.IRONHAND ??
  resolve(import.meta.dirname, "../../..", process.env.CARGO_TARGET_DIR ?? "target", "debug/ironhand");

export class Server {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "ironhand-web-")));
  readonly project = join(this.folder, "shop");
  url = "";
  token = "";
  log = "";
  /** More variables for it. */
  env: Record<string, string> = {};
  /** Another origin that its pages may lead to. */
  provider?: string;
  #process?: ChildProcess;

  constructor() {
    ["shop", "home", "ironhand"].forEach((name) => mkdirSync(join(this.folder, name)));
  }

  useModel(model: Model, more = "") {
    const llm = `model = "openai/scripted"\nbase_url = "${model.url}"\napi_key = "${KEY}"\nvision = true\ncontext_window = 200000`;
    this.write(
      "../ironhand/config.toml",
      `${more}\n[llm]\n${llm}\ninput_price = 3\ncache_read_price = 0.3\noutput_price = 15\n`,
    );
  }

  /** A second start takes the same port. */
  async start() {
    const env = {
      PATH: process.env.PATH,
      LANG: "C.UTF-8",
      HOME: join(this.folder, "home"),
      IRONHAND_HOME: join(this.folder, "ironhand"),
      ...this.env,
    };
    const child = spawn(BINARY, ["serve", "-C", this.project, "--port", this.url ? new URL(this.url).port : "0"], {
      env,
    });
    this.#process = child;
    child.stderr.on("data", (piece: Buffer) => (this.log += piece.toString()));
    const failure = once(child, "close").then(() => Promise.reject(new Error(`the server ended: ${this.log}`)));
    const [link] = (await Promise.race([once(createInterface(child.stdout), "line"), failure])) as [string];
    [this.url = "", this.token = ""] = link.split("/#token=");
  }

  async stop(signal: NodeJS.Signals = "SIGKILL") {
    const child = this.#process;
    this.#process = undefined;
    if (child?.kill(signal)) await once(child, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  link(path = "/") {
    return `${this.url}${path}#token=${this.token}`;
  }

  write(path: string, content: string | Buffer = "") {
    mkdirSync(dirname(join(this.project, path)), { recursive: true });
    writeFileSync(join(this.project, path), content);
  }

  read(path: string) {
    return existsSync(join(this.project, path)) ? readFileSync(join(this.project, path), "utf8") : undefined;
  }

  async api<T>(route: string, body?: object, method = body ? "POST" : "GET") {
    const response = await fetch(`${this.url}/api/v1${route}`, {
      method,
      headers: { authorization: `Bearer ${this.token}` },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
    return (response.status === 204 ? undefined : await response.json()) as T;
  }

  async begin(message: string, more: Api["NewConversation"] = {}) {
    return (await this.api<Api["Snapshot"]>("/conversations", { message, ...more })).id;
  }

  /** Begins a conversation, and waits for its run. */
  async play(message: string, more?: Api["NewConversation"]) {
    const id = await this.begin(message, more);
    await this.settle(id);
    return id;
  }

  settle(id: string) {
    return this.api<Api["Run"]>(`/conversations/${id}/run?wait=800`);
  }
}
