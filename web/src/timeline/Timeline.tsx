import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, GitFork, History, Undo2 } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useLocation } from "wouter";
import { api, data } from "../api/client";
import { stepsQuery } from "../api/queries";
import type { Api } from "../api/types";
import { entriesOf } from "../conversation/entries";
import { Entries } from "../conversation/EntryList";
import type { Log } from "../conversation/log";
import type { PanelProps } from "../conversation/panel";
import { describeTool } from "../conversation/tools";
import { t } from "../i18n";
import { useCanWork } from "../team/account";
import { Button, IconButton, Segments } from "../ui/controls";
import { dollars, revealed } from "../ui/format";
import { Empty, Loaded, Notice } from "../ui/states";
import { useSettled } from "../ui/useSettled";
import { Patch } from "../workspace/Changes";
import { Explorer } from "../workspace/Files";
import { ForkDialog, RewindDialog } from "./dialogs";
import { Scrubber } from "./Scrubber";
import "./timeline.css";

export default function Timeline(props: PanelProps): ReactNode {
  const steps = useQuery(stepsQuery(props.snapshot.id));
  return (
    <Loaded query={steps}>
      {(steps) =>
        steps.length > 0 ? (
          <Steps {...props} steps={steps} />
        ) : (
          <Empty icon={History} title={t.timeline.none}>
            <p>{t.timeline.noneHint}</p>
          </Empty>
        )
      }
    </Loaded>
  );
}

function Steps({ log, snapshot, step: linked, steps }: PanelProps & { steps: Api["Step"][] }): ReactNode {
  const { id } = snapshot;
  const [, go] = useLocation();
  const canWork = useCanWork(id);
  const [view, setView] = useState<"step" | "files">("step");
  const [dialog, open] = useState<{ kind: "rewind" | "fork"; step: number }>();
  // The address follows a moment later, since browsers limit how often it may change.
  const [moved, setMoved] = useState<{ from?: number; to: number }>();
  if (moved && moved.from !== linked) setMoved(undefined);
  const number = moved?.to ?? linked ?? steps.findLast((step) => step.is_active)?.step ?? 0;
  const settled = useSettled(number, 80);
  useEffect(() => {
    if (moved?.to === settled) go(`/c/${id}/step/${settled}`, { replace: true });
  }, [moved, settled, id, go]);

  const position = steps.findIndex((step) => step.step === number) + 1;
  const current = steps[position - 1];
  const moveTo = (position: number): void => setMoved({ from: linked, to: steps[position - 1]?.step ?? 0 });
  const isKnown = number === 0 || current !== undefined;
  const isBusy = snapshot.activity !== "resting";
  return (
    <>
      <div className="timeline-head stack tight">
        <div className="row">
          <IconButton
            icon={ChevronLeft}
            label={t.timeline.previous}
            disabled={position === 0}
            onClick={() => moveTo(position - 1)}
          />
          <Scrubber steps={steps} position={position} onMove={moveTo} />
          <IconButton
            icon={ChevronRight}
            label={t.timeline.next}
            disabled={position === steps.length}
            onClick={() => moveTo(position + 1)}
          />
        </div>
        <div className="row">
          <h2>{t.timeline.step(number)}</h2>
          {current && (
            <span className="muted clipped grows">
              {describeTool(current.tool).title} <span className="mono">{revealed(current.subject)}</span>
            </span>
          )}
          {current?.is_active === false && <span className="badge caution">{t.timeline.leftBehind}</span>}
          {current?.cost != null && <small>{dollars(current.cost + current.other_cost)}</small>}
        </div>
        <div className="row wraps apart">
          <Segments
            label={t.timeline.show}
            value={view}
            onChange={setView}
            options={[
              ["step", t.timeline.thisStep],
              ["files", t.timeline.filesThen],
            ]}
          />
          {canWork && (
            <div className="row">
              <Button
                icon={Undo2}
                disabled={isBusy || !isKnown}
                title={isBusy ? t.timeline.pauseFirst : undefined}
                onClick={() => open({ kind: "rewind", step: number })}
              >
                {t.timeline.rewindHere}
              </Button>
              <Button icon={GitFork} disabled={!isKnown} onClick={() => open({ kind: "fork", step: number })}>
                {t.timeline.forkHere}
              </Button>
            </div>
          )}
        </div>
      </div>
      {!isKnown ? (
        <Notice tone="caution">{t.timeline.noSuchStep}</Notice>
      ) : view === "files" ? (
        <Explorer id={id} step={settled} />
      ) : (
        <StepView log={log} steps={steps} number={settled} />
      )}
      {dialog?.kind === "rewind" && <RewindDialog id={id} step={dialog.step} onClose={() => open(undefined)} />}
      {dialog?.kind === "fork" && <ForkDialog id={id} step={dialog.step} onClose={() => open(undefined)} />}
    </>
  );
}

/** What was said and done in one step, and what that changed. The start has the task. */
function StepView({ log, steps, number }: { log: Log; steps: Api["Step"][]; number: number }): ReactNode {
  const index = steps.findIndex((step) => step.step === number);
  const [first = 1, next = Infinity] = [steps[index]?.event, steps[index + 1]?.event];
  const query = { after: first - 1, limit: Math.min(next - first, 500) };
  const events = useQuery({
    queryKey: ["work", log.id, "events", query],
    queryFn: ({ signal }) =>
      data(api.GET("/conversations/{id}/events", { params: { path: { id: log.id }, query }, signal })),
    placeholderData: keepPreviousData,
  });
  return (
    <div className="panel-body stack" tabIndex={0}>
      <Loaded query={events}>
        {({ items }) => {
          const end = items.findIndex((event) => event.kind === "rewound");
          // The patch below shows the edits.
          const entries = entriesOf(end < 0 ? items : items.slice(0, end)).filter(
            (entry) => entry.type !== "action" || !["edit", "patch"].includes(entry.result?.details?.type ?? ""),
          );
          return (
            <div className="entries">
              <Entries log={log} entries={entries} isPlain />
            </div>
          );
        }}
      </Loaded>
      {index >= 0 && <Patch id={log.id} step={number} />}
    </div>
  );
}
