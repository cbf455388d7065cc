import { useMutation, useQuery } from "@tanstack/react-query";
import { GitBranch } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { api, data } from "../api/client";
import { forgesQuery } from "../api/queries";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Segments, SelectField, TextField } from "../ui/controls";
import { TaskDialog } from "../ui/Dialog";
import { Loaded } from "../ui/states";
import { announce } from "../ui/toasts";
import { Item, List, saving } from "./parts";

const KINDS = {
  github: ["GitHub", "https://github.com"],
  gitlab: ["GitLab", "https://gitlab.com"],
  gitea: ["Gitea / Forgejo", ""],
  bitbucket: ["Bitbucket", "https://bitbucket.org"],
} as const;

export function Forges(): ReactNode {
  const [isAdding, setAdding] = useState(false);
  const { mutate: finish } = useMutation({
    mutationFn: finishSignIn,
    onSuccess: () => announce(t.forges.signedIn, "good"),
  });
  useEffect(() => {
    const answer = new URLSearchParams(location.search);
    if (!answer.has("state")) return;
    history.replaceState(null, "", location.pathname);
    finish(answer);
  }, [finish]);
  return (
    <Loaded query={useQuery(forgesQuery)}>
      {({ items }) => (
        <>
          <List icon={GitBranch} none={t.forges.none} add={t.forges.add} onAdd={() => setAdding(true)}>
            {items.map(({ url, kind, user, variable }) => (
              <Item
                key={url}
                name={url}
                badge={variable ?? false}
                detail={[KINDS[kind][0], user].filter(Boolean).join(" · ")}
                remove={variable ? undefined : () => api.DELETE("/forges", { params: { query: { url } } })}
              />
            ))}
          </List>
          {isAdding && <AccountDialog onClose={() => setAdding(false)} />}
        </>
      )}
    </Loaded>
  );
}

/** The forge has sent the browser back to this page. */
async function finishSignIn(answer: URLSearchParams): Promise<void> {
  const [state, code] = [answer.get("state") ?? "", answer.get("code")];
  if (!code) throw new Error(t.forges.refused);
  await saving(api.PUT("/forges/sign-in", { body: { state, code } }));
}

function AccountDialog({ onClose }: { onClose: () => void }): ReactNode {
  const blank = { token: "", email: "", client_id: "", client_secret: "" };
  const [kind, setKind] = useState<Api["ForgeKind"]>("github");
  const [way, setWay] = useState<"token" | "oauth">("token");
  const [fields, setFields] = useState<typeof blank & { url: string }>({ ...blank, url: KINDS.github[1] });
  const bind = (field: keyof typeof fields) => ({
    value: fields[field],
    onChange: (text: string) => setFields({ ...fields, [field]: text }),
  });
  const { url, token, email, client_id, client_secret } = fields;
  const redirect = `${location.origin}/settings/forges`;
  // A token is for one forge, and must not go to the next.
  const choose = (kind: Api["ForgeKind"]): void => {
    setKind(kind);
    setFields({ ...blank, url: KINDS[kind][1] });
  };
  const work = async (): Promise<void> => {
    if (way === "token") return saving(api.PUT("/forges", { body: { kind, url, token, email } }));
    location.assign(
      (await data(api.POST("/forges/sign-in", { body: { kind, url, client_id, client_secret, redirect } }))).url,
    );
  };
  return (
    <TaskDialog title={t.forges.add} verb={t.signIn.verb} work={work} onClose={onClose}>
      <SelectField
        label={t.forges.kind}
        value={kind}
        onChange={choose}
        options={Object.entries(KINDS).map(([kind, [name]]) => [kind as Api["ForgeKind"], name] as const)}
      />
      <TextField label={t.forges.address} className="mono" type="url" required {...bind("url")} />
      <div>
        <Segments
          label={t.forges.way}
          value={way}
          onChange={setWay}
          options={[
            ["token", t.forges.token],
            ["oauth", "OAuth"],
          ]}
        />
      </div>
      {way === "token" ? (
        <>
          <TextField label={t.forges.token} hint={t.forges.tokenHint} type="password" required {...bind("token")} />
          {kind === "bitbucket" && (
            <TextField label={t.forges.email} hint={t.forges.emailHint} type="email" {...bind("email")} />
          )}
        </>
      ) : (
        <>
          <TextField
            label={t.forges.clientId}
            hint={t.forges.oauthHint(redirect)}
            className="mono"
            required
            {...bind("client_id")}
          />
          <TextField label={t.forges.clientSecret} type="password" {...bind("client_secret")} />
        </>
      )}
    </TaskDialog>
  );
}
