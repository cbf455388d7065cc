import { useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { Link, useLocation } from "wouter";
import { about, api, data } from "../api/client";
import { stepsQuery } from "../api/queries";
import type { Api } from "../api/types";
import type { PanelProps } from "../conversation/panel";
import { t } from "../i18n";
import { count, dollars, percent } from "../ui/format";
import { Empty, Loaded, Notice } from "../ui/states";
import { Chart, type Series } from "./Chart";
import "./cost.css";

export default function Cost({ snapshot }: PanelProps): ReactNode {
  const {
    id,
    spent: {
      usage: { input = 0, output = 0, cache_read = 0 },
      known_cost,
      unpriced_calls,
    },
    context_tokens,
    model,
  } = snapshot;
  const steps = useQuery(stepsQuery(id));
  const bill = useQuery({
    queryKey: ["work", id, "cost"],
    queryFn: () => data(api.GET("/conversations/{id}/cost", about(id))),
  }).data;
  return (
    <Loaded query={steps}>
      {(steps) =>
        steps.length === 0 ? (
          <Empty icon={ChartColumn} title={t.cost.none} />
        ) : (
          <div className="panel-body stack">
            <dl className="figures">
              <Figure
                name={t.cost.total}
                value={dollars(snapshot.cost ?? (known_cost || null))}
                of={bill?.max_cost == null ? undefined : dollars(bill.max_cost)}
              />
              <Figure name={t.cost.tokens} value={`${count(input)} / ${count(output)}`} />
              <Figure name={t.cost.cached} value={percent(cache_read, input)} />
              <Figure
                name={t.cost.contextNow}
                value={count(context_tokens)}
                of={model.context_window ? count(model.context_window) : undefined}
              />
            </dl>
            {unpriced_calls > 0 && <Notice tone="caution">{t.cost.unpricedCalls(unpriced_calls)}</Notice>}
            <Charts id={id} steps={steps} />
            <table className="table">
              <thead>
                <tr>
                  <th>{t.models.model}</th>
                  <th>{t.cost.calls}</th>
                  <th>{t.cost.tokens}</th>
                  <th>{t.views.cost}</th>
                </tr>
              </thead>
              <tbody>
                {Object.entries(bill?.by_model ?? {}).map(([name, { calls, usage, known_cost, unpriced_calls }]) => (
                  <tr key={name}>
                    <td>{name}</td>
                    <td>{calls}</td>
                    <td>
                      {count(usage.input ?? 0)} / {count(usage.output ?? 0)}
                    </td>
                    <td>{dollars(unpriced_calls > 0 ? null : known_cost)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
            <StepTable id={id} steps={steps} />
          </div>
        )
      }
    </Loaded>
  );
}

function Figure({ name, value, of }: { name: string; value: string; of?: string }): ReactNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd>
        {value} {of && <small>{t.cost.of(of)}</small>}
      </dd>
    </div>
  );
}

function costOf(step: Api["Step"]): number | null {
  return step.cost == null && step.other_cost === 0 ? null : (step.cost ?? 0) + step.other_cost;
}

function Charts({ id, steps }: { id: string; steps: Api["Step"][] }): ReactNode {
  const [, go] = useLocation();
  const [cost, context] = useMemo(
    (): [Series[], Series[]] => [
      [{ label: t.views.cost, colour: "accent", values: steps.map(costOf) }],
      [
        { label: t.cost.context, colour: "accent", values: steps.map((step) => step.usage?.input ?? null) },
        {
          label: t.cost.cached,
          colour: "chart-cached",
          values: steps.map((step) => (step.usage ? (step.usage.cache_read ?? 0) : null)),
        },
      ],
    ],
    [steps],
  );
  const open = (step: number): void => go(`/c/${id}/step/${step}`);
  return (
    <>
      {steps.some((step) => costOf(step) !== null) && (
        <Chart title={t.cost.perStep} steps={steps} series={cost} format={dollars} onOpen={open} />
      )}
      <Chart title={t.cost.contextPerStep} steps={steps} series={context} format={count} onOpen={open} />
    </>
  );
}

/** The charts' figures, for a keyboard or a screen reader. */
function StepTable({ id, steps }: { id: string; steps: Api["Step"][] }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{t.cost.asTable}</summary>
      {isOpen && (
        <table className="table">
          <thead>
            <tr>
              <th>{t.cost.step}</th>
              <th>{t.cost.context}</th>
              <th>{t.cost.cached}</th>
              <th>{t.views.cost}</th>
            </tr>
          </thead>
          <tbody>
            {steps.map((step) => (
              <tr key={step.step}>
                <td>
                  <Link href={`/c/${id}/step/${step.step}`}>{t.timeline.step(step.step)}</Link>{" "}
                  {step.condensed && <span className="badge caution">{t.cost.condensed}</span>}
                </td>
                <td>{step.usage?.input ?? "–"}</td>
                <td>{percent(step.usage?.cache_read ?? 0, step.usage?.input ?? 0)}</td>
                <td>{dollars(costOf(step))}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </details>
  );
}
