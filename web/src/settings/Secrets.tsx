import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api } from "../api/client";
import { secretsQuery } from "../api/queries";
import { t } from "../i18n";
import { Button, TextField } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { Item, List, saving } from "./parts";

export function Secrets(): ReactNode {
  const [form, open] = useState<{ name?: string }>();
  return (
    <Loaded query={useQuery(secretsQuery)}>
      {({ items }) => (
        <>
          <List icon={KeyRound} none={t.secrets.none} add={t.secrets.add} onAdd={() => open({})}>
            {/* The keys of profiles come and go with those. */}
            {items
              .filter((name) => !name.startsWith("LLM_KEY_"))
              .map((name) => (
                <Item
                  key={name}
                  name={name}
                  remove={() => api.DELETE("/secrets/{name}", { params: { path: { name } } })}
                >
                  <Button look="quiet" onClick={() => open({ name })}>
                    {t.secrets.replace}
                  </Button>
                </Item>
              ))}
          </List>
          {form && <SecretDialog known={form.name} taken={items} onClose={() => open(undefined)} />}
        </>
      )}
    </Loaded>
  );
}

function SecretDialog({ known, taken, onClose }: { known?: string; taken: string[]; onClose: () => void }): ReactNode {
  const [name, setName] = useState(known ?? "");
  const [value, setValue] = useState("");
  const work = (): Promise<void> => saving(api.PUT("/secrets/{name}", { params: { path: { name } }, body: { value } }));
  return (
    <TaskDialog
      title={known ? t.common.editNamed(known) : t.secrets.add}
      verb={t.common.save}
      work={work}
      onClose={onClose}
    >
      {!known && (
        <TextField
          label={t.common.name}
          hint={taken.includes(name) && t.common.replaces}
          className="mono"
          required
          placeholder="GITHUB_TOKEN"
          value={name}
          onChange={setName}
        />
      )}
      <TextField label={t.secrets.value} type="password" required value={value} onChange={setValue} />
    </TaskDialog>
  );
}
