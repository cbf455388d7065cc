import { memo, type ReactNode } from "react";
import type { Api } from "../api/types";
import { t } from "../i18n";

interface Props {
  steps: Api["Step"][];
  /** 0 is the start, and 1 the first step. */
  position: number;
  onMove: (position: number) => void;
}

/** A slider over a mark for each step. */
export function Scrubber({ steps, position, onMove }: Props): ReactNode {
  return (
    <div className="scrubber grows">
      <Marks steps={steps} />
      <input
        type="range"
        min={0}
        max={steps.length}
        value={position}
        aria-label={t.views.timeline}
        aria-valuetext={t.timeline.step(steps[position - 1]?.step ?? 0)}
        onChange={(event) => onMove(event.target.valueAsNumber)}
      />
      <small className="legend">
        <span className="changed">{t.timeline.changedFiles}</span>
        {steps.some((step) => !step.is_active) && <span className="left">{t.timeline.leftBehind}</span>}
      </small>
    </div>
  );
}

/** One path for each kind, however many steps there are. */
const Marks = memo(function Marks({ steps }: Pick<Props, "steps">) {
  const path = (isWanted: (step: Api["Step"]) => boolean): string =>
    steps.map((step, index) => (isWanted(step) ? `M${index + 1} ${step.changed_files ? "1v8" : "4v2"}` : "")).join("");
  return (
    <svg
      viewBox={`0 0 ${steps.length} 10`}
      preserveAspectRatio="none"
      strokeWidth={steps.length > 100 ? 1 : 4}
      aria-hidden
    >
      <path d={`M0 4v2${path((step) => step.is_active && !step.changed_files)}`} />
      <path className="changed" d={path((step) => step.is_active && step.changed_files)} />
      <path className="left" d={path((step) => !step.is_active)} />
    </svg>
  );
});
