import { useMutation } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { type ReactNode, useState } from "react";
import { INLINE, refresh } from "../api/cache";
import { api, data } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Button, Form, SelectField, TextField } from "../ui/controls";
import { Failure, Notice } from "../ui/states";
import { inWords, saveSetting } from "./values";

const NAMES: Record<string, string | undefined> = {
  anthropic: "Anthropic",
  openai: "OpenAI",
  gemini: "Google Gemini",
  openrouter: "OpenRouter",
  deepseek: "DeepSeek",
  mistral: "Mistral",
  groq: "Groq",
  xai: "xAI",
  moonshot: "Moonshot",
};
const OLLAMA = "ollama_chat/";
const OTHER = "other";

interface Props {
  /** A model of each vendor. */
  suggestions: string[];
  /** The one to replace. */
  profile?: Api["Profile"];
  /** The names that a new one cannot have. */
  taken?: string[];
  becomesUsual?: boolean;
  onSaved?: () => void;
}

/** Makes a profile: a model, with its key and its address. */
export function ModelForm({ suggestions, profile, taken = [], becomesUsual, onSaved }: Props): ReactNode {
  const [preset, setPreset] = useState(profile ? OTHER : (suggestions[0] ?? OTHER));
  const [fields, setFields] = useState({
    model: profile ? inWords(profile.settings.model) : (suggestions[0] ?? ""),
    api_key: "",
    base_url: inWords(profile?.settings.base_url ?? ""),
  });
  const given = Object.entries(fields).map(([name, value]) => [name, value.trim()] as const);
  const whole = Object.entries({ ...profile?.settings, ...Object.fromEntries(given) }).filter(
    ([, value]) => value !== "",
  );

  const trial = useMutation({
    meta: INLINE,
    mutationFn: () =>
      data(
        api.POST("/models/trial", {
          body: { settings: Object.fromEntries(whole.map(([name, value]) => [`llm.${name}`, value])) },
        }),
      ),
  });
  const save = useMutation({
    meta: INLINE,
    mutationFn: async () => {
      const name = profile?.name ?? nameFor(fields.model, taken);
      await api.PUT("/profiles/{name}", { params: { path: { name } }, body: Object.fromEntries(whole) });
      if (becomesUsual) await saveSetting("llm.model", name);
      await refresh("settings");
    },
    onSuccess: onSaved,
  });
  const change = (some: Partial<typeof fields>): void => {
    setFields({ ...fields, ...some });
    trial.reset();
    save.reset();
  };
  // A key is for one vendor, and must not go to the next.
  const choose = (preset: string): void => {
    setPreset(preset);
    change({
      model: preset === OTHER ? "openai/" : preset,
      api_key: "",
      base_url: preset === OLLAMA ? "http://localhost:11434" : "",
    });
  };
  const vendors = suggestions.map((model) => [model, NAMES[model.split("/")[0] ?? ""] ?? model] as const);
  const needsAddress = preset === OTHER || preset === OLLAMA;
  return (
    <Form onSubmit={save.mutate}>
      {!profile && (
        <SelectField
          label={t.models.provider}
          value={preset}
          onChange={choose}
          options={[...vendors, [OLLAMA, "Ollama"], [OTHER, t.models.other]]}
        />
      )}
      <TextField
        label={t.models.model}
        hint={t.models.modelHint}
        className="mono"
        required
        value={fields.model}
        onChange={(model) => change({ model })}
      />
      {needsAddress && (
        <TextField
          label={t.models.address}
          hint={t.models.addressHint}
          className="mono"
          type="url"
          placeholder="http://localhost:8080/v1"
          value={fields.base_url}
          onChange={(base_url) => change({ base_url })}
        />
      )}
      <TextField
        label={t.models.key}
        hint={profile?.has_key ? t.models.keyAgain : t.models.keyHint}
        type="password"
        required={profile?.has_key}
        value={fields.api_key}
        onChange={(api_key) => change({ api_key })}
      />
      <Failure error={save.error ?? trial.error} />
      {trial.data && (
        <div role="status">
          <Notice tone="good">{trial.data.text}</Notice>
        </div>
      )}
      <div className="row end wraps">
        <Button
          icon={PlugZap}
          isBusy={trial.isPending}
          onClick={({ currentTarget }) => {
            if (currentTarget.form?.reportValidity()) {
              save.reset();
              trial.mutate();
            }
          }}
        >
          {t.models.test}
        </Button>
        <Button type="submit" look="primary" isBusy={save.isPending}>
          {t.common.save}
        </Button>
      </div>
    </Form>
  );
}

function nameFor(model: string, taken: string[]): string {
  const plain =
    model
      .trim()
      .replace(/.*\//, "")
      .replace(/[^\w-]+/g, "-")
      .slice(0, 56) || "model";
  let name = plain;
  for (let number = 2; taken.includes(name); number++) name = `${plain}-${number}`;
  return name;
}
