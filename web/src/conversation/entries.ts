// Turns events into what a transcript shows: a message where the model heard it, an action together with its result.
import type { Event, EventOf } from "../api/types";

export interface ActionEntry {
  type: "action";
  event: EventOf<"action_proposed">;
  stage: "proposed" | "asking" | "started";
  result?: EventOf<"action_result">;
  /** The calls that a Python cell made. */
  calls?: ActionEntry[];
}

export interface MessageEntry {
  type: "message";
  event: EventOf<"user_message">;
  isQueued: boolean;
  blocked?: string;
}

export type Entry = ActionEntry | MessageEntry | { type: "event"; event: Event };

export function entriesOf(events: Event[]): Entry[] {
  const entries: Entry[] = [];
  const actions = new Map<number, ActionEntry>();
  const queued = new Map<number, MessageEntry>();
  const said = new Set<string>();
  let model: string | undefined;
  const change = (id: number, fields: Partial<ActionEntry>): void => void Object.assign(actions.get(id) ?? {}, fields);

  for (const event of events) {
    switch (event.kind) {
      case "user_message":
        queued.set(event.id, { type: "message", event, isQueued: true });
        break;
      case "message_delivered":
      case "message_blocked": {
        const message = queued.get(event.message);
        queued.delete(event.message);
        if (message)
          entries.push({ ...message, isQueued: false, blocked: "reason" in event ? event.reason : undefined });
        break;
      }
      case "action_proposed": {
        const entry: ActionEntry = { type: "action", event, stage: "proposed" };
        const cell = actions.get(event.parent_action ?? 0);
        actions.set(event.id, entry);
        (cell ? (cell.calls ??= []) : entries).push(entry);
        break;
      }
      case "approval_requested":
        if (!event.delegate) change(event.action, { stage: "asking" });
        break;
      case "action_started":
        change(event.action, { stage: "started" });
        break;
      case "action_result":
        change(event.action, { result: event });
        break;
      case "model_selected":
        if (model && model !== event.model.name) entries.push({ type: "event", event });
        model = event.model.name;
        break;
      case "notice":
        // Each new sandbox warns of the same things.
        if (!said.has(event.text)) entries.push({ type: "event", event });
        said.add(event.text);
        break;
      case "verification_started":
        if (events.findLast((it) => ["verification_started", "verification", "status"].includes(it.kind)) === event)
          entries.push({ type: "event", event });
        break;
      case "rewound":
      case "forked":
        // What was typed ahead was meant for the future that is now gone.
        if (event.kind === "forked" || (event.parts !== "files" && typeof event.to === "object" && "step" in event.to))
          queued.clear();
        entries.push({ type: "event", event });
        break;
      default:
        entries.push({ type: "event", event });
    }
  }
  return [...entries, ...queued.values()];
}

/** Whether two would look the same. Events never change, so they are compared by identity. */
export function isSameEntry(one: Entry, other: Entry): boolean {
  const [a, b] = [Object.values(one), Object.values(other)] as [unknown[], unknown[]];
  return a.length === b.length && a.every((value, index) => value === b[index]);
}
