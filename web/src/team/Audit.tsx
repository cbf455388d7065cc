import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, data } from "../api/client";
import { t } from "../i18n";
import { Button } from "../ui/controls";
import { moment, revealed } from "../ui/format";
import { Loaded } from "../ui/states";

export function Audit(): ReactNode {
  const log = useInfiniteQuery({
    queryKey: ["audit"],
    queryFn: ({ pageParam: cursor }) =>
      data(api.GET("/organisation/audit", { params: { query: { cursor, limit: 50 } } })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
  });
  return (
    <Loaded query={log}>
      {({ pages }) => (
        <>
          <ul className="items">
            {pages
              .flatMap((page) => page.items)
              .map(({ time, email, token, action, detail, is_refused }, index) => (
                <li key={index} className="row">
                  <div className="grows">
                    <span className="mono">{revealed(action.replace(" /api/v1/", " /"))}</span>{" "}
                    {is_refused && <span className="badge bad">{t.audit.refused}</span>}
                    <small>
                      {revealed(
                        [moment(time), email, token && t.audit.through(token), detail].filter(Boolean).join(" · "),
                      )}
                    </small>
                  </div>
                </li>
              ))}
          </ul>
          {log.hasNextPage && (
            <div>
              <Button isBusy={log.isFetchingNextPage} onClick={() => void log.fetchNextPage()}>
                {t.common.more}
              </Button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
