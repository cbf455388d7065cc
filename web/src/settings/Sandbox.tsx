import { useMutation, useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode, useState } from "react";
import { INLINE } from "../api/cache";
import { serverQuery, settingsQuery } from "../api/queries";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { useAccount } from "../team/account";
import { Checkbox } from "../ui/controls";
import { Failure, Loaded, Notice } from "../ui/states";
import { saving } from "./parts";
import { inWords, saveSetting, settingIn } from "./values";

const FIXED = [
  "image.name",
  "server.images",
  "sandbox.mechanism",
  "sandbox.allow_hosts",
  "sandbox.read",
  "sandbox.write",
  "sandbox.env",
  "sandbox.max_memory_mb",
  "sandbox.max_processes",
  "server.roots",
  "server.idle_time",
];

export function Sandbox(): ReactNode {
  const server = useQuery(serverQuery).data;
  const isInTeam = useAccount() !== undefined;
  return (
    <Loaded query={useQuery(settingsQuery)}>
      {(overview) => (
        <>
          {server?.is_sandboxed === false && <Notice tone="caution">{t.sandbox.absent}</Notice>}
          <div className="sheet stack">
            <Permission overview={overview} name="sandbox.network" label={t.sandbox.network} />
            <Permission overview={overview} name="knowledge.setup" label={t.sandbox.setup} />
            <Permission overview={overview} name="mcp.repository" label={t.sandbox.repositoryServers} />
          </div>
          <h3>{t.sandbox.fixed}</h3>
          <p className="muted">{isInTeam ? t.policy.decides : t.sandbox.fixedHint}</p>
          <dl className="sheet pairs mono">
            <dt>workspace</dt>
            <dd>{server?.backend}</dd>
            {FIXED.map((key) => (
              <Fragment key={key}>
                <dt>{key}</dt>
                <dd>
                  {inWords(key === "server.roots" ? (server?.roots ?? null) : settingIn(overview, key).value) || "–"}
                </dd>
              </Fragment>
            ))}
          </dl>
        </>
      )}
    </Loaded>
  );
}

/** Something that is allowed unless it is turned off. The server lets a page turn on only what a page turned off. */
function Permission({ overview, name, label }: { overview: Api["Overview"]; name: string; label: string }): ReactNode {
  const [wanted, setWanted] = useState<boolean>();
  const save = useMutation({
    onSettled: () => setWanted(undefined),
    meta: INLINE,
    mutationFn: (isOn: boolean) => saving(saveSetting(name, isOn ? undefined : false)),
  });
  return (
    <>
      <Checkbox
        label={label}
        checked={wanted ?? settingIn(overview, name).value !== false}
        onChange={(isOn) => {
          setWanted(isOn);
          save.mutate(isOn);
        }}
      />
      <Failure error={save.error} />
    </>
  );
}
