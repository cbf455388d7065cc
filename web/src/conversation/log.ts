// The part of a conversation's log that the page holds: its latest events, older ones on request, and the live stream.
import { api, data, isReachable, openSocket, Refusal } from "../api/client";
import { token } from "../api/token";
import type { Api, Event } from "../api/types";
import { Store } from "../store";

const PAGE = 150;
/** A page that is left open on a long run lets go of its oldest events. */
const MOST_KEPT = 1500;
const LONGEST_OUTPUT = 30_000;
const BATCH_MS = 40;
const [WRONG_TOKEN, GONE, WRONG_REQUEST] = [4001, 4004, 1008];

export interface Branch {
  /** The newest event and its ancestors, oldest first. Undefined until the first page has come. */
  events?: Event[];
  hasOlder: boolean;
  error?: Error;
}

/** What has been streamed, and is in no event yet. */
export interface Stream {
  text: string;
  reasoning: string;
  output: Record<number, string | undefined>;
}

const SILENCE: Stream = { text: "", reasoning: "", output: {} };

export class Log {
  readonly id: string;
  readonly branch = new Store<Branch>({ hasOlder: false });
  readonly stream = new Store(SILENCE);
  readonly activity = new Store<Api["Activity"]>("resting");
  /** The latest message that the user has sent since it was opened. */
  readonly said = new Store(0);
  #events = new Map<number, Event>();
  /** Where history goes on, for an event that cannot be read. */
  #standIns = new Map<number, number | undefined>();
  #head = 0;
  #stream = SILENCE;
  #batch?: ReturnType<typeof setTimeout>;

  constructor(id: string) {
    this.id = id;
  }

  /** Follows it, across lost connections, until `signal` aborts. `onNews` hears of each event and change of activity. */
  async follow(signal: AbortSignal, onNews: (event?: Event) => void): Promise<void> {
    const isOver = (): boolean => signal.aborted;
    for (let isStale = true; !isOver();) {
      try {
        if (isStale) await this.#loadLatest(signal);
        const { code, reason } = await this.#listen(signal, onNews);
        if (isOver()) return;
        if (code === WRONG_TOKEN) token.set("");
        if (code === GONE) throw new Refusal("not_found", reason);
        isStale = code === WRONG_REQUEST;
        isReachable.set(false);
        this.#stream = SILENCE;
      } catch (error) {
        if (isOver()) return;
        if (!(error instanceof Refusal && error.passes)) {
          this.branch.set({ hasOlder: false, error: error as Error });
          return;
        }
      }
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }

  /** It asks for what comes before the oldest ancestor, and so passes over what a rewind has left behind. */
  async loadOlder(): Promise<void> {
    const { missing } = this.#walk();
    if (missing === undefined) return;
    const items = await this.#page(missing + 1);
    items.forEach((event) => this.#events.set(event.id, event));
    if (!this.#events.has(missing)) this.#standIns.set(missing, items.at(-1)?.id);
    this.#publish();
  }

  /** For when nobody is reading the oldest ones. */
  trim(): void {
    if (this.#events.size <= MOST_KEPT) return;
    this.#events = new Map(
      this.#walk()
        .events.slice(-MOST_KEPT / 2)
        .map((event) => [event.id, event]),
    );
    this.#publish();
  }

  async #page(before: number, signal?: AbortSignal): Promise<Event[]> {
    const params = { path: { id: this.id }, query: { before, limit: PAGE } };
    return (await data(api.GET("/conversations/{id}/events", { params, signal }))).items;
  }

  async #loadLatest(signal: AbortSignal): Promise<void> {
    const items = await this.#page(Number.MAX_SAFE_INTEGER, signal);
    this.#events = new Map(items.map((event) => [event.id, event]));
    this.#head = items.at(-1)?.id ?? 0;
    await this.#fill();
  }

  /** A rewind can lead to events that are not held. */
  async #fill(): Promise<void> {
    if (this.#walk().events.length < PAGE / 2) await this.loadOlder();
    this.#publish();
  }

  #listen(signal: AbortSignal, onNews: (event?: Event) => void): Promise<CloseEvent> {
    const socket = openSocket(this.id, `socket?after=${this.#head}`);
    const close = (): void => socket.close();
    signal.throwIfAborted();
    signal.addEventListener("abort", close);
    let isCaughtUp = false;
    socket.onmessage = (message: MessageEvent<string>) => {
      const frame = JSON.parse(message.data) as Api["Frame"];
      if (frame.type === "delta") this.#hear(frame.delta);
      if (frame.type === "event") {
        this.#take(frame.event);
        onNews(frame.event);
      }
      if (frame.type === "activity") {
        if (isCaughtUp || frame.activity !== this.activity.get()) onNews();
        isCaughtUp = true;
        isReachable.set(true);
        this.activity.set(frame.activity);
      }
      this.#batch ??= setTimeout(() => this.#publish(), BATCH_MS);
    };
    return new Promise((resolve) => {
      socket.onclose = (event) => {
        signal.removeEventListener("abort", close);
        resolve(event);
      };
    });
  }

  #hear(delta: Api["Delta"]): void {
    const stream = this.#stream;
    this.#stream =
      delta.kind === "output"
        ? {
            ...stream,
            output: {
              ...stream.output,
              [delta.action]: ((stream.output[delta.action] ?? "") + delta.text).slice(-LONGEST_OUTPUT),
            },
          }
        : { ...stream, [delta.kind]: stream[delta.kind] + delta.text };
  }

  #take(event: Event): void {
    this.#events.set(event.id, event);
    this.#head = event.id;
    if (event.kind === "user_message") this.said.set(event.id);
    if (event.kind === "reply" || event.kind === "retry") this.#stream = SILENCE;
    if (event.kind === "status") this.#stream = { ...SILENCE, output: this.#stream.output };
    // If this fails, the way to older events is still on offer.
    if (event.kind === "rewound") this.#fill().catch(() => undefined);
  }

  #walk(): { events: Event[]; missing?: number } {
    const events: Event[] = [];
    let wanted = this.#head || undefined;
    while (wanted !== undefined) {
      const event = this.#events.get(wanted);
      if (!event && !this.#standIns.has(wanted)) break;
      if (event) events.push(event);
      wanted = event ? (event.parent ?? undefined) : this.#standIns.get(wanted);
    }
    return { events: events.reverse(), missing: wanted };
  }

  #publish(): void {
    clearTimeout(this.#batch);
    this.#batch = undefined;
    const { events, missing } = this.#walk();
    const shown = this.branch.get();
    const hasOlder = missing !== undefined;
    const isSame =
      shown.events?.length === events.length && shown.events.at(-1) === events.at(-1) && shown.hasOlder === hasOlder;
    if (!isSame && !shown.error) this.branch.set({ events, hasOlder });
    this.stream.set(this.#stream);
  }
}
