import { useQuery } from "@tanstack/react-query";
import { LogOut } from "lucide-react";
import type { ReactNode } from "react";
import { serverQuery } from "../api/queries";
import { token } from "../api/token";
import { chosenLanguage, LANGUAGES, t } from "../i18n";
import { useStore } from "../store";
import { useAccount } from "../team/account";
import { Button, SelectField } from "../ui/controls";
import { chosenTheme } from "../ui/theme";

export function Appearance(): ReactNode {
  const isInTeam = useAccount() !== undefined;
  const { system, light, dark } = t.appearance;
  const switchTo = (language: string): void => {
    chosenLanguage.set(language);
    location.reload();
  };
  return (
    <>
      <div className="sheet stack">
        <SelectField
          label={t.appearance.theme}
          value={useStore(chosenTheme)}
          onChange={(theme) => chosenTheme.set(theme)}
          options={[
            ["", system],
            ["light", light],
            ["dark", dark],
          ]}
        />
        <SelectField
          label={t.appearance.language}
          hint={t.appearance.translated}
          value={chosenLanguage.get()}
          onChange={switchTo}
          options={[["", system], ...Object.entries(LANGUAGES)]}
        />
      </div>
      <div className="row wraps">
        <small className="grows">
          Ironhand {useQuery(serverQuery).data?.version} · <a href="/assets/licences.txt">{t.appearance.licences}</a>
        </small>
        {!isInTeam && (
          <Button icon={LogOut} onClick={() => token.set("")}>
            {t.appearance.signOut}
          </Button>
        )}
      </div>
    </>
  );
}
