// A scripted model that speaks Chat Completions.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export const KEY = "sk-scripted-0123456789";

export interface Reply {
  reasoning?: string;
  /** A promise among the pieces holds the stream up. */
  say?: string | (string | Promise<unknown>)[];
  calls?: [tool: string, args: object][];
}

export interface Request {
  messages: { role: string; content: unknown }[];
  tools?: unknown[];
}

export const call = (tool: string, args: object, say?: string): Reply => ({ say, calls: [[tool, args]] });
export const run = (command: string, say?: string) => call("terminal", { command }, say);
export const create = (path: string, file_text: string) => call("file_editor", { command: "create", path, file_text });
/** A command that waits until the test writes this file. */
export const until = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;

export class Model {
  requests: Request[] = [];
  readonly #scripts = new Map<string, (turn: number) => Reply | undefined>();
  readonly #server = createServer((request, response) => void this.#answer(request, response));
  #lastInput = 0;
  url = "";

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  /** For conversations whose first message holds `task`. A list goes by how many replies the request has. */
  script(task: string, replies: Reply[] | ((turn: number) => Reply)) {
    this.#scripts.set(task, Array.isArray(replies) ? (turn) => replies[turn] : replies);
  }

  /** The latest request's messages. */
  heard() {
    return JSON.stringify(this.requests.at(-1)?.messages);
  }

  async #answer(incoming: IncomingMessage, response: ServerResponse) {
    const body = await text(incoming);
    if (incoming.headers.authorization !== `Bearer ${KEY}`) {
      response.writeHead(401).end(JSON.stringify({ error: { message: "Incorrect API key provided" } }));
      return;
    }
    const request = JSON.parse(body) as Request;
    this.requests = [...this.requests.slice(-20), request];
    const first = JSON.stringify(request.messages.find(({ role }) => role === "user"));
    const turn = request.messages.filter(({ role }) => role === "assistant").length;
    const script = request.tools?.length ? [...this.#scripts].find(([task]) => first.includes(task))?.[1] : undefined;
    const { reasoning, say = [], calls = [] } = script?.(turn) ?? { say: "Nothing more is scripted." };

    const send = (chunk: object) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    const delta = (delta: object, finish_reason: string | null = null) =>
      send({ choices: [{ index: 0, delta, finish_reason }] });
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reasoning) delta({ reasoning_content: reasoning });
    for (const piece of [say].flat()) {
      if (typeof piece === "string") delta({ content: piece });
      else await piece;
    }
    const tool_calls = calls.map(([name, args], index) => ({
      index,
      id: `call_${turn}_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    delta(calls.length > 0 ? { tool_calls } : {}, calls.length > 0 ? "tool_calls" : "stop");
    const prompt_tokens = Math.round(body.length / 4);
    const cached_tokens = turn > 0 && this.#lastInput < prompt_tokens ? this.#lastInput : 0;
    this.#lastInput = prompt_tokens;
    send({
      choices: [],
      usage: {
        prompt_tokens,
        completion_tokens: 20 + Math.round(JSON.stringify([say, calls]).length / 4),
        prompt_tokens_details: { cached_tokens },
      },
    });
    response.end("data: [DONE]\n\n");
  }
}

export function gate() {
  let open: () => void = () => undefined;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}
