import createClient from "openapi-fetch";
import { t } from "../i18n";
import { Store } from "../store";
import type { paths } from "./schema";
import { token } from "./token";
import type { Api } from "./types";

export class Refusal extends Error {
  readonly code: Api["Code"] | "offline";

  constructor(code: Refusal["code"], message: string) {
    super(message);
    this.code = code;
  }

  /** Whether the same request may work once the server is back. */
  get passes(): boolean {
    return this.code === "offline" || this.code === "shutting_down";
  }
}

export const isReachable = new Store(true);

async function send(request: Request): Promise<Response> {
  const used = token.get();
  request.headers.set("Authorization", `Bearer ${used}`);
  const response = await fetch(request).catch(() => request.signal.throwIfAborted());
  if (response?.ok) {
    isReachable.set(true);
    return response;
  }
  const body = (await response?.json().catch(() => undefined)) as Partial<Api["Refusal"]> | undefined;
  // What is not in the server's own shape comes from a proxy in front of it.
  const refusal = body?.error
    ? new Refusal(body.error.code, body.error.message)
    : response && response.status < 500
      ? new Refusal("invalid", `${response.status} ${response.statusText}`)
      : new Refusal("offline", t.shell.unreachable);
  isReachable.set(!refusal.passes);
  if (refusal.code === "unauthorized" && token.get() === used) token.set("");
  throw refusal;
}

type Routes = { [Path in keyof paths as Path extends `/api/v1${infer Rest}` ? Rest : never]: paths[Path] };

/** Any answer but a success is thrown, as a `Refusal`. */
export const api = createClient<Routes>({ baseUrl: `${location.origin}/api/v1`, fetch: send });

export async function data<T>(answer: Promise<{ data?: T }>): Promise<T> {
  return (await answer).data as T;
}

/** The parameters of a route of one conversation. */
export function about(id: string): { params: { path: { id: string } } } {
  return { params: { path: { id } } };
}

/** For the routes whose bodies are bytes. */
export function bytes(
  id: string,
  route: string,
  query: Record<string, string | number | undefined> = {},
  init?: RequestInit,
): Promise<Response> {
  const url = new URL(`/api/v1/conversations/${encodeURIComponent(id)}/${route}`, location.origin);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
  return send(new Request(url, init));
}

export function openSocket(id: string, route: string): WebSocket {
  const socket = new WebSocket(
    `${location.origin.replace("http", "ws")}/api/v1/conversations/${encodeURIComponent(id)}/${route}`,
  );
  socket.binaryType = "arraybuffer";
  socket.addEventListener("open", () => socket.send(JSON.stringify({ type: "auth", token: token.get() })));
  return socket;
}

/** Gives a request the key that it had before, so that trying it again does nothing twice. */
export class RetryKeys {
  #last = { request: "", key: "" };

  for(request: unknown): { "Idempotency-Key": string } {
    const text = JSON.stringify(request);
    if (text !== this.#last.request)
      this.#last = { request: text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    return { "Idempotency-Key": this.#last.key };
  }

  /** The same request after this is a new one. */
  forget(): void {
    this.#last = { request: "", key: "" };
  }
}
