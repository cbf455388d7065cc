import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, data } from "../api/client";
import { useStore } from "../store";
import { Failure, Loading } from "../ui/states";
import { type ActionEntry, entriesOf } from "./entries";
import { Entries, Older, Streaming } from "./EntryList";
import { argument } from "./tools";
import { useLog } from "./useLog";

/** A delegate's own transcript, inside the card of the call that started it. */
export function Delegate({ parent, entry: { event, result } }: { parent: string; entry: ActionEntry }): ReactNode {
  const known =
    result?.details?.type === "delegation" ? result.details.conversation : argument(event.arguments, "resume")?.trim();
  const found = useQuery({
    queryKey: ["delegate", parent, event.id],
    queryFn: () =>
      data(
        api.GET("/conversations/{id}/delegates/{action}", {
          params: { path: { id: parent, action: String(event.id) } },
        }),
      ),
    enabled: !known && !result,
    // Its log begins a moment after the call does.
    retry: true,
    retryDelay: 500,
  });
  const id = known || found.data?.id;
  return id ? <Nested id={id} /> : !result && <Loading />;
}

function Nested({ id }: { id: string }): ReactNode {
  const log = useLog(id);
  const { events, error } = useStore(log.branch);
  return (
    <div className="nested entries">
      {error ? (
        <Failure error={error} />
      ) : !events ? (
        <Loading />
      ) : (
        <>
          <Older log={log} />
          <Entries log={log} entries={entriesOf(events)} isPlain />
          <Streaming log={log} />
        </>
      )}
    </div>
  );
}
