// A real OpenID provider, the certified `oidc-provider`. Only its pages are ours, since its own load a font from elsewhere.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const CLIENT = { client_id: "ironhand", client_secret: "a secret: with+signs 0123456789" };
const FORM = `<!doctype html><title>Provider</title><form method="post"><input name="email" aria-label="Account">
  <button>Continue</button><button name="refuse" value="1">Refuse</button></form>`;

/** Anybody can sign in to it, as any address. */
export async function startProvider(client: string) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://localhost:${(server.address() as AddressInfo).port}`;
  const provider = new Provider(issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${client}/signed-in`] }],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["made-up"] },
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, email) => ({ accountId: email, claims: () => ({ sub: email, email, email_verified: true }) }),
  });

  const interact = async (request: IncomingMessage, response: ServerResponse) => {
    if (request.method === "GET") return void response.writeHead(200, { "content-type": "text/html" }).end(FORM);
    const form = new URLSearchParams(await text(request));
    if (form.has("refuse")) return provider.interactionFinished(request, response, { error: "access_denied" });
    const accountId = form.get("email") ?? "";
    const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope("openid email profile");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  };
  const answer = provider.callback();
  server.on(
    "request",
    (request, response) => void (request.url?.startsWith("/interaction/") ? interact : answer)(request, response),
  );
  return { issuer, stop: () => server.close().closeAllConnections() };
}
