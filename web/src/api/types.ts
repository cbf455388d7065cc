import type { components } from "./schema";

/** The server's types, which `npm run types` makes from its OpenAPI document. */
export type Api = components["schemas"];
export type Event = Api["Event"];
export type EventOf<Kind extends Event["kind"]> = Extract<Event, { kind: Kind }>;
export type Snapshot = Api["Snapshot"];
