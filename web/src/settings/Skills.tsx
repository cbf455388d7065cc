import { useMutation, useQuery } from "@tanstack/react-query";
import { BookOpen, Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, data } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Markdown } from "../text/Markdown";
import { Button, IconButton, LinesField, TextField } from "../ui/controls";
import { Dialog, TaskDialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { Item, List, saving } from "./parts";

const TEMPLATE = "---\ndescription: \n---\n\n";

export function Skills(): ReactNode {
  const [form, open] = useState<{ name?: string; text: string }>();
  const [shown, show] = useState<Api["SkillInfo"]>();
  const edit = useMutation({
    mutationFn: async (name: string) =>
      open({ name, ...(await data(api.GET("/skills/{name}", { params: { path: { name } } }))) }),
  });
  return (
    <Loaded query={useQuery({ queryKey: ["settings", "skills"], queryFn: () => data(api.GET("/skills")) })}>
      {({ items }) => (
        <>
          <List icon={BookOpen} none={t.skills.none} add={t.skills.add} onAdd={() => open({ text: TEMPLATE })}>
            {items.map((skill) => {
              const name = skill.stored_as;
              return (
                <Item
                  key={skill.file}
                  name={skill.name}
                  badge={!skill.is_users && t.skills.ofProject}
                  detail={skill.description}
                  remove={name ? () => api.DELETE("/skills/{name}", { params: { path: { name } } }) : undefined}
                >
                  <Button look="quiet" onClick={() => show(skill)}>
                    {t.skills.read}
                  </Button>
                  {name && (
                    <IconButton
                      icon={Pencil}
                      label={t.common.editNamed(skill.name)}
                      onClick={() => edit.mutate(name)}
                    />
                  )}
                </Item>
              );
            })}
          </List>
          {form && (
            <SkillDialog
              known={form.name}
              text={form.text}
              taken={items.map((skill) => skill.stored_as)}
              onClose={() => open(undefined)}
            />
          )}
          {shown && (
            <Dialog title={shown.name} onClose={() => show(undefined)}>
              <div className="stack">
                <small className="mono">{shown.file}</small>
                <Markdown text={shown.content} />
              </div>
            </Dialog>
          )}
        </>
      )}
    </Loaded>
  );
}

function SkillDialog({
  known,
  text,
  taken,
  onClose,
}: {
  known?: string;
  text: string;
  taken: unknown[];
  onClose: () => void;
}): ReactNode {
  const [name, setName] = useState(known ?? "");
  const [value, setValue] = useState(text);
  const work = (): Promise<void> => saving(api.PUT("/skills/{name}", { params: { path: { name } }, body: { value } }));
  return (
    <TaskDialog
      title={known ? t.common.editNamed(known) : t.skills.add}
      verb={t.common.save}
      work={work}
      onClose={onClose}
    >
      {!known && (
        <TextField
          label={t.common.name}
          hint={taken.includes(name) && t.common.replaces}
          required
          placeholder="release"
          value={name}
          onChange={setName}
        />
      )}
      <LinesField label="SKILL.md" hint={t.skills.hint} rows={12} value={value} onChange={setValue} />
    </TaskDialog>
  );
}
