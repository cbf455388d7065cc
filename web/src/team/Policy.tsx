import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { INLINE } from "../api/cache";
import { api, data } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { saving } from "../settings/parts";
import { linesOf } from "../settings/values";
import { Button, Checkbox, Form, LinesField, TextField } from "../ui/controls";
import { Failure, Loaded } from "../ui/states";
import { announce } from "../ui/toasts";

type Amount = "budget" | "budget_per_person" | "max_runs" | "max_runs_per_person" | "max_memory_mb" | "max_cpus";
type Listing = "models" | "images" | "addresses" | "allow_hosts";

export function Policy(): ReactNode {
  const policy = useQuery({ queryKey: ["policy"], queryFn: () => data(api.GET("/organisation/policy")), gcTime: 0 });
  return <Loaded query={policy}>{(policy) => <PolicyForm stored={policy} />}</Loaded>;
}

function PolicyForm({ stored }: { stored: Api["Policy"] }): ReactNode {
  const [policy, setPolicy] = useState(stored);
  // As they are typed, with their blank lines.
  const [texts, setTexts] = useState<Partial<Record<Amount | Listing, string>>>({});
  const save = useMutation({
    meta: INLINE,
    mutationFn: () => saving(api.PUT("/organisation/policy", { body: policy })),
    onSuccess: () => announce(t.common.saved, "good"),
  });
  const change = (name: Amount | Listing, text: string, value: unknown): void => {
    setTexts({ ...texts, [name]: text });
    setPolicy({ ...policy, [name]: value });
  };
  const amount = (name: Amount, min: number, step: number | "any"): ReactNode => (
    <TextField
      label={t.policy[name]}
      type="number"
      placeholder={t.policy.noLimit}
      {...{ min, step }}
      value={texts[name] ?? policy[name] ?? ""}
      onChange={(text) => change(name, text, text ? Number(text) : null)}
    />
  );
  const lines = (name: Listing, placeholder: string): ReactNode => (
    <LinesField
      label={t.policy[name]}
      hint={t.policy.hints[name]}
      rows={3}
      placeholder={placeholder}
      value={texts[name] ?? policy[name]?.join("\n") ?? ""}
      onChange={(text) => change(name, text, linesOf(text))}
    />
  );
  const narrowed = (name: "models" | "images", placeholder: string): ReactNode => (
    <>
      <Checkbox
        label={t.policy.any[name]}
        checked={policy[name] == null}
        onChange={(isAny) =>
          setPolicy({ ...policy, [name]: isAny ? null : linesOf(texts[name] ?? stored[name]?.join("\n") ?? "") })
        }
      />
      {policy[name] != null && lines(name, placeholder)}
    </>
  );
  return (
    <Form onSubmit={save.mutate}>
      <div className="sheet pairs-of-fields">
        {amount("budget", 0, "any")}
        {amount("budget_per_person", 0, "any")}
        {amount("max_runs", 1, 1)}
        {amount("max_runs_per_person", 1, 1)}
      </div>
      <div className="sheet stack">
        {narrowed("models", "anthropic/*")}
        {lines("addresses", "git.example.org")}
      </div>
      <div className="sheet stack">
        {narrowed("images", "python:3.13")}
        <Checkbox
          label={t.sandbox.network}
          checked={policy.network !== false}
          onChange={(network) => setPolicy({ ...policy, network })}
        />
        {policy.network !== false && lines("allow_hosts", "pypi.org")}
        <div className="pairs-of-fields">
          {amount("max_memory_mb", 1, 1)}
          {amount("max_cpus", 0.01, "any")}
        </div>
      </div>
      <Failure error={save.error} />
      <div>
        <Button type="submit" look="primary" isBusy={save.isPending}>
          {t.common.save}
        </Button>
      </div>
    </Form>
  );
}
