import type { ReactNode } from "react";
import type { Api } from "../api/types";
import { t } from "../i18n";

type Standing = Pick<Api["Listing"], "status" | "activity">;

const TONES = {
  queued: "active",
  running: "active",
  waiting_for_confirmation: "caution",
  finished: "good",
  stuck: "caution",
  error: "bad",
  idle: "plain",
  paused: "plain",
};

export function Status({ of: { status, activity } }: { of: Standing }): ReactNode {
  const shown = activity === "resting" || status === "waiting_for_confirmation" ? status : activity;
  return <span className={`status ${TONES[shown]}`}>{t.status[shown]}</span>;
}
