import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { INLINE } from "../api/cache";
import { settingsQuery } from "../api/queries";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Button, Form, LinesField, SelectField, TextField } from "../ui/controls";
import { Failure, Loaded } from "../ui/states";
import { announce } from "../ui/toasts";
import { saving } from "./parts";
import { inWords, linesOf, listIn, saveSetting, settingIn } from "./values";

export function Approvals(): ReactNode {
  return <Loaded query={useQuery(settingsQuery)}>{(overview) => <Policy overview={overview} />}</Loaded>;
}

function Policy({ overview }: { overview: Api["Overview"] }): ReactNode {
  const given = (key: string): string =>
    settingIn(overview, key).origins.length > 0 ? inWords(settingIn(overview, key).value) : "";
  const stored = {
    confirm: given("confirm"),
    "approvals.deny": listIn(overview, "approvals.deny").join("\n"),
    max_cost: given("max_cost"),
    max_steps: given("max_steps"),
  };
  const [changes, setChanges] = useState<Partial<typeof stored>>({});
  const change = (some: typeof changes): void => setChanges({ ...changes, ...some });
  const shown = { ...stored, ...changes };
  const save = useMutation({
    meta: INLINE,
    mutationFn: async () => {
      for (const [key, text] of Object.entries(changes)) {
        const value = key === "approvals.deny" ? linesOf(text) : key === "confirm" ? text : Number(text);
        await saving(saveSetting(key, text.trim() ? value : undefined));
      }
    },
    onSuccess: () => {
      setChanges({});
      announce(t.common.saved, "good");
    },
  });
  const policies = Object.entries(t.approvals.policies).filter(([name]) => name !== "never" || stored.confirm === name);
  const allowed = listIn(overview, "approvals.allow");
  return (
    <Form className="sheet stack" onSubmit={save.mutate}>
      <SelectField
        label={t.approvals.ask}
        hint={t.approvals.askHint}
        value={shown.confirm}
        onChange={(confirm) => change({ confirm })}
        options={[["", t.common.usual], ...policies]}
      />
      <LinesField
        label={t.approvals.deny}
        hint={t.approvals.denyHint}
        placeholder="terminal(git push *)"
        value={shown["approvals.deny"]}
        onChange={(rules) => change({ "approvals.deny": rules })}
      />
      {allowed.length > 0 && (
        <p>
          {t.approvals.allowed} <code>{allowed.join(", ")}</code>
        </p>
      )}
      <div className="columns">
        <TextField
          label={t.approvals.maxCost}
          type="number"
          min={0.01}
          step="any"
          value={shown.max_cost}
          onChange={(max_cost) => change({ max_cost })}
        />
        <TextField
          label={t.approvals.maxSteps}
          type="number"
          min={1}
          placeholder={inWords(settingIn(overview, "max_steps").value)}
          value={shown.max_steps}
          onChange={(max_steps) => change({ max_steps })}
        />
      </div>
      <Failure error={save.error} />
      <div className="row end">
        <Button type="submit" look="primary" disabled={Object.keys(changes).length === 0} isBusy={save.isPending}>
          {t.common.save}
        </Button>
      </div>
    </Form>
  );
}
