import { useMutation, useQuery } from "@tanstack/react-query";
import { Cpu, Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, data } from "../api/client";
import { modelsQuery, profilesQuery, settingsQuery } from "../api/queries";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Button, IconButton } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/states";
import { announce } from "../ui/toasts";
import { ModelForm } from "./ModelForm";
import { Item, List, saving } from "./parts";
import { inWords, saveSetting, settingIn } from "./values";

export function Models(): ReactNode {
  const [models, overview] = [useQuery(modelsQuery).data, useQuery(settingsQuery).data];
  const [form, open] = useState<{ profile?: Api["Profile"] }>();
  const usual = overview && settingIn(overview, "llm.model");
  const choose = useMutation({ mutationFn: (name: string) => saving(saveSetting("llm.model", name)) });
  const close = (): void => open(undefined);
  return (
    <Loaded query={useQuery(profilesQuery)}>
      {({ items }) => (
        <>
          {models?.problem && <Notice tone="caution">{models.problem}</Notice>}
          {models?.usual && (
            <Notice action={<Trial />}>
              {t.models.usual(models.usual)} {usual?.origins[0] && t.settings.setBy(usual.origins.join(", "))}
            </Notice>
          )}
          <List icon={Cpu} none={t.models.none} add={t.models.add} onAdd={() => open({})}>
            {items.map((profile) => {
              const { name, settings } = profile;
              const detail = [settings.model, settings.base_url, profile.has_key && t.models.hasKey]
                .filter(Boolean)
                .map(inWords)
                .join(" · ");
              return (
                <Item
                  key={name}
                  name={name}
                  badge={name === usual?.value && t.common.usual}
                  detail={detail}
                  remove={() => api.DELETE("/profiles/{name}", { params: { path: { name } } })}
                >
                  {name !== usual?.value && (
                    <Button look="quiet" onClick={() => choose.mutate(name)}>
                      {t.models.makeUsual}
                    </Button>
                  )}
                  <Trial name={name} />
                  <IconButton icon={Pencil} label={t.common.editNamed(name)} onClick={() => open({ profile })} />
                </Item>
              );
            })}
          </List>
          {form && (
            <Dialog title={form.profile ? t.common.editNamed(form.profile.name) : t.models.add} onClose={close}>
              <ModelForm
                suggestions={models?.suggestions ?? []}
                profile={form.profile}
                taken={items.map(({ name }) => name)}
                becomesUsual={!models?.usual}
                onSaved={close}
              />
            </Dialog>
          )}
        </>
      )}
    </Loaded>
  );
}

/** Without a name, it tries the usual model. */
function Trial({ name }: { name?: string }): ReactNode {
  const trial = useMutation({
    mutationFn: () => data(api.POST("/models/trial", { body: { settings: { "llm.model": name } } })),
    onSuccess: ({ text }) => announce(text, "good"),
  });
  return (
    <Button look="quiet" isBusy={trial.isPending} onClick={() => trial.mutate()}>
      {t.models.testShort}
    </Button>
  );
}
