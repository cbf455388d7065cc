import type { Snapshot } from "../api/types";
import type { Log } from "./log";

/** What each view beside the chat is given. */
export interface PanelProps {
  log: Log;
  snapshot: Snapshot;
  /** The one that the address names. */
  step?: number;
}
