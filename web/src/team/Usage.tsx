import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, data } from "../api/client";
import type { Api } from "../api/types";
import { language, t } from "../i18n";
import { SelectField } from "../ui/controls";
import { count, dollars } from "../ui/format";
import { Empty, Loaded, Notice } from "../ui/states";

const MONTHS = 24;
const monthName = new Intl.DateTimeFormat(language, { year: "numeric", month: "long", timeZone: "UTC" });

export function Usage(): ReactNode {
  const [months] = useState(recentMonths);
  const [month, setMonth] = useState(months[0]?.[0] ?? "");
  const usage = useQuery({
    queryKey: ["usage", month],
    queryFn: () => data(api.GET("/organisation/usage", { params: { query: { month } } })),
    placeholderData: keepPreviousData,
  });
  return (
    <>
      <div className="pairs-of-fields">
        <SelectField label={t.usage.month} value={month} onChange={setMonth} options={months} />
        <span />
      </div>
      <Loaded query={usage}>
        {({ total, items }) =>
          items.length === 0 ? (
            <Empty icon={ChartColumn} title={t.usage.none} />
          ) : (
            <>
              {total.unpriced_calls > 0 && <Notice tone="caution">{t.cost.unpricedCalls(total.unpriced_calls)}</Notice>}
              <table className="table">
                <thead>
                  <tr>
                    <th>{t.usage.who}</th>
                    <th>{t.cost.calls}</th>
                    <th>{t.cost.tokens}</th>
                    <th>{t.views.cost}</th>
                  </tr>
                </thead>
                <tbody>
                  {items.map(({ email, model, used }, index) => (
                    <Row key={index} used={used}>
                      <div>{email}</div>
                      <small>{model}</small>
                    </Row>
                  ))}
                </tbody>
                <tfoot>
                  <Row used={total}>{t.usage.total}</Row>
                </tfoot>
              </table>
            </>
          )
        }
      </Loaded>
    </>
  );
}

function Row({ used, children }: { used: Api["Used"]; children: ReactNode }): ReactNode {
  return (
    <tr>
      <td>{children}</td>
      <td>{count(used.calls)}</td>
      <td>
        {count(used.input_tokens)} / {count(used.output_tokens)}
      </td>
      <td>{dollars(used.calls === used.unpriced_calls ? null : used.cost)}</td>
    </tr>
  );
}

function recentMonths(): [string, string][] {
  const now = new Date();
  return Array.from({ length: MONTHS }, (_, back) => {
    const start = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    return [start.toISOString().slice(0, 7), monthName.format(start)];
  });
}
