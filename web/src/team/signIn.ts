// The way to the OpenID provider and back.
import { api, data } from "../api/client";
import { token } from "../api/token";
import { t } from "../i18n";
import { saved } from "../store";

export const RETURN = "/signed-in";
/** What only this tab knows while it is away. */
const journey = saved("sign-in", "sessionStorage");

interface Journey {
  proof: string;
  organisation?: string;
  page: string;
}

/** Without an organisation, it comes back to this page. */
export async function leaveToSignIn(organisation?: string): Promise<void> {
  const { url, proof } = await data(api.POST("/sign-in"));
  const page = organisation || location.pathname === RETURN ? "/" : location.pathname;
  journey.set(JSON.stringify({ proof, organisation, page } satisfies Journey));
  location.assign(url);
}

/** Returns the page to go on at. */
export async function finishSignIn(): Promise<string> {
  const [query, begun] = [new URLSearchParams(location.search), journey.get()];
  const [code, state] = [query.get("code"), query.get("state")];
  journey.set("");
  history.replaceState(null, "", RETURN);
  if (!begun) throw new Error(t.signIn.stale);
  if (!code || !state) throw new Error(t.signIn.refused(query.get("error") ?? "?"));
  const { proof, organisation, page } = JSON.parse(begun) as Journey;
  const [issued, earlier] = [
    await data(api.PUT("/sign-in", { body: { code, state, proof, organisation } })),
    token.get(),
  ];
  if (earlier) await signOut().catch(() => undefined);
  token.set(issued.token);
  return page;
}

/** A sign-in's token is revoked too. */
export async function signOut(): Promise<void> {
  const { account } = await data(api.GET("/me"));
  const own = account && (await data(api.GET("/tokens"))).items.find(({ id }) => id === account.token);
  if (own && !own.name) await api.DELETE("/tokens/{token}", { params: { path: { token: own.id } } });
  token.set("");
}
