import { useMutation, useQuery } from "@tanstack/react-query";
import { Copy, KeyRound, LogOut } from "lucide-react";
import { type ReactNode, useState } from "react";
import { refresh } from "../api/cache";
import { api, data } from "../api/client";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { useAccount } from "../team/account";
import { leaveToSignIn, signOut } from "../team/signIn";
import { Button, IconButton, SelectField, TextField } from "../ui/controls";
import { Dialog, TaskDialog } from "../ui/Dialog";
import { dollars, moment } from "../ui/format";
import { Loaded } from "../ui/states";
import { announce } from "../ui/toasts";
import { Item, List } from "./parts";

const SERVICES = { slack: "Slack", jira: "Jira" };
const LIFETIMES = ["30", "90", "365"];

export function Account(): ReactNode {
  const account = useAccount();
  const act = useMutation({ mutationFn: (work: () => Promise<void>) => work() });
  if (!account) return null;
  return (
    <>
      <dl className="sheet pairs">
        <dt>{t.people.email}</dt>
        <dd>{account.email}</dd>
        <dt>{t.organisation.title}</dt>
        <dd>{account.organisation}</dd>
        <dt>{t.people.role}</dt>
        <dd>{account.role && t.people.roles[account.role]}</dd>
        <dt>{t.account.thisMonth}</dt>
        <dd>
          {account.budget == null
            ? dollars(account.spent)
            : t.usage.of(dollars(account.spent), dollars(account.budget))}
        </dd>
      </dl>
      <div className="row wraps">
        <Button icon={LogOut} onClick={() => act.mutate(signOut)}>
          {t.appearance.signOut}
        </Button>
        {account.organisations
          .filter((name) => name !== account.organisation)
          .map((name) => (
            <Button key={name} onClick={() => act.mutate(() => leaveToSignIn(name))}>
              {t.account.switchTo(name)}
            </Button>
          ))}
      </div>
      <h3>{t.account.tokens}</h3>
      <Tokens present={account.token} />
      {account.links.length > 0 && account.role !== "viewer" && <Links links={account.links} />}
    </>
  );
}

function Tokens({ present }: { present: string }): ReactNode {
  const tokens = useQuery({ queryKey: ["settings", "tokens"], queryFn: () => data(api.GET("/tokens")) });
  const [isAdding, setAdding] = useState(false);
  const [made, show] = useState<string>();
  return (
    <Loaded query={tokens}>
      {({ items }) => (
        <>
          <List icon={KeyRound} none={t.account.tokens} add={t.account.addToken} onAdd={() => setAdding(true)}>
            {items.map(({ id, name, made, expires }) => (
              <Item
                key={id}
                name={name ?? t.account.signIn}
                badge={id === present && t.appearance.title}
                detail={`${moment(made)} · ${expires ? t.account.until(moment(expires)) : t.account.never}`}
                remove={() => api.DELETE("/tokens/{token}", { params: { path: { token: id } } })}
              />
            ))}
          </List>
          {isAdding && <NewToken onMade={show} onClose={() => setAdding(false)} />}
          {made && (
            <Once
              title={t.account.newToken}
              hint={t.account.newTokenHint}
              text={made}
              onClose={() => show(undefined)}
            />
          )}
        </>
      )}
    </Loaded>
  );
}

function NewToken({ onMade, onClose }: { onMade: (token: string) => void; onClose: () => void }): ReactNode {
  const [name, setName] = useState("");
  const [days, setDays] = useState("90");
  const work = async (): Promise<void> => {
    const { token } = await data(api.POST("/tokens", { body: { name, days: Number(days) || null } }));
    await refresh("settings");
    onMade(token);
  };
  return (
    <TaskDialog title={t.account.addToken} verb={t.common.save} work={work} onClose={onClose}>
      <TextField label={t.common.name} required maxLength={100} value={name} onChange={setName} />
      <SelectField
        label={t.account.lifetime}
        value={days}
        onChange={setDays}
        options={[...LIFETIMES.map((days) => [days, t.account.days(days)] as const), ["", t.account.never]]}
      />
    </TaskDialog>
  );
}

function Links({ links }: { links: Api["ServiceLink"][] }): ReactNode {
  const offer = useMutation({
    mutationFn: async ({ mention }: Api["ServiceLink"]) => `${mention} link ${(await data(api.POST("/links"))).text}`,
  });
  const close = (): void => {
    offer.reset();
    void refresh("settings");
  };
  return (
    <>
      <h3>{t.account.links}</h3>
      <ul className="items">
        {links.map((link) => {
          const unlink = (): Promise<unknown> =>
            api.DELETE("/links/{service}", { params: { path: { service: link.service } } });
          return (
            <Item
              key={link.service}
              name={SERVICES[link.service]}
              detail={link.account ?? t.account.unlinked}
              remove={link.account ? unlink : undefined}
            >
              {!link.account && (
                <Button look="quiet" onClick={() => offer.mutate(link)}>
                  {t.account.link(SERVICES[link.service])}
                </Button>
              )}
            </Item>
          );
        })}
      </ul>
      {offer.isSuccess && (
        <Once
          title={t.account.link(SERVICES[offer.variables.service])}
          hint={t.account.linkHint(SERVICES[offer.variables.service])}
          text={offer.data}
          onClose={close}
        />
      )}
    </>
  );
}

/** Text that is shown this one time. */
function Once({
  title,
  hint,
  text,
  onClose,
}: {
  title: string;
  hint: string;
  text: string;
  onClose: () => void;
}): ReactNode {
  const copy = useMutation({
    mutationFn: () => navigator.clipboard.writeText(text),
    onSuccess: () => announce(t.account.copied),
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <form className="stack" onSubmit={(event) => event.preventDefault()}>
        <p>{hint}</p>
        <div className="row">
          <input
            className="mono grows"
            aria-label={title}
            readOnly
            value={text}
            onFocus={({ target }) => target.select()}
          />
          <IconButton icon={Copy} label={t.account.copy} onClick={() => copy.mutate()} />
        </div>
      </form>
    </Dialog>
  );
}
