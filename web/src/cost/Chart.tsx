import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";
import Plot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { useStore } from "../store";
import { colour, isDark } from "../ui/theme";

const HEIGHT = 190;
const WHOLE_NUMBERS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000];

/** Bars, each series in front of the one before. */
export interface Series {
  label: string;
  colour: string;
  values: (number | null)[];
}

interface Props {
  title: string;
  steps: Api["Step"][];
  series: Series[];
  format: (value: number) => string;
  onOpen: (step: number) => void;
}

export function Chart({ title, steps, series, format, onOpen }: Props): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const [pointed, point] = useState<number | null>();
  const dark = useStore(isDark);
  const open = useEffectEvent(onOpen);

  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const axis = {
      stroke: colour("muted"),
      font: `12px ${getComputedStyle(element).fontFamily}`,
      ticks: { show: false },
    };
    const options: Plot.Options = {
      width: element.clientWidth,
      height: HEIGHT,
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: {
        x: { time: false, range: (_, least, most) => [least - 0.6, most + 0.6] },
        y: { range: (_, __, most) => [0, most * 1.1 || 1] },
      },
      axes: [
        { ...axis, grid: { show: false }, incrs: WHOLE_NUMBERS, size: 28 },
        { ...axis, grid: { stroke: colour("line"), width: 1 }, size: 64, values: (_, ticks) => ticks.map(format) },
      ],
      series: [
        {},
        ...series.map((one) => ({
          fill: colour(one.colour),
          width: 0,
          points: { show: false },
          paths: Plot.paths.bars?.({ size: [0.75, 36, 1] }),
        })),
      ],
      hooks: { draw: [(plot) => markCondensations(plot, steps)], setCursor: [(plot) => point(plot.cursor.idx)] },
    };
    const plot = new Plot(options, [steps.map(({ step }) => step), ...series.map(({ values }) => values)], element);
    plot.over.onclick = () => {
      const step = steps[plot.cursor.idx ?? -1];
      if (step) open(step.step);
    };
    const observer = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [steps, series, format, dark]);

  const step = steps[pointed ?? -1];
  return (
    <figure className="chart">
      <figcaption className="row wraps">
        <strong className="grows">{title}</strong>
        {step && <small>{t.timeline.step(step.step)}</small>}
        {series.map(({ label, colour, values }) => {
          const value = values[pointed ?? -1];
          return (
            <small key={label} className={`key ${colour}`}>
              {label} {value != null && format(value)}
            </small>
          );
        })}
        {steps.some((step) => step.condensed) && <small className="key condensed">{t.cost.condensed}</small>}
      </figcaption>
      <div ref={box} role="img" aria-label={title} />
    </figure>
  );
}

function markCondensations(plot: Plot, steps: Api["Step"][]): void {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.strokeStyle = colour("caution");
  ctx.lineWidth = 1.5 * devicePixelRatio;
  ctx.setLineDash([4 * devicePixelRatio, 3 * devicePixelRatio]);
  ctx.beginPath();
  for (const { step } of steps.filter((step) => step.condensed)) {
    const x = plot.valToPos(step - 0.5, "x", true);
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
  }
  ctx.stroke();
  ctx.restore();
}
