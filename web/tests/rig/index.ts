import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { Model } from "./model";
import { Server } from "./server";

export { expect };
export * from "./model";

interface Rig {
  model: Model;
  /** Not started yet, and with no model. */
  bare: Server;
  server: Server;
}

export const test = base.extend<Rig>({
  /** Every test fails on a script's error, a breach of the page's policy, or a request to anywhere else. */
  page: async ({ page, bare }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("console", (message) => {
      if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      const isKnown = [bare.url, bare.provider].includes(new URL(request.url()).origin);
      if (request.frame() === page.mainFrame() && !isKnown) faults.push(request.url());
    });
    await use(page);
    expect(faults).toEqual([]);
  },
  model: async ({ browserName: _ }, use) => {
    const model = new Model();
    await model.start();
    await use(model);
    model.stop();
  },
  bare: async ({ model: _ }, use, info) => {
    const server = new Server();
    await use(server);
    if (info.status !== info.expectedStatus) await info.attach("server", { body: server.log });
    await server.remove();
  },
  server: async ({ bare, model }, use) => {
    bare.useModel(model);
    await bare.start();
    await use(bare);
  },
});

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const tab = (page: Page, name: string) => page.locator(".tabs").getByRole("link", { name });
export const transcript = (page: Page) => page.getByRole("region", { name: "Transcript" });
export const panel = (page: Page) => page.locator(".panel:visible");
export const status = (page: Page) => page.locator(".top-bar").getByRole("status");

export async function say(page: Page, text: string) {
  await page.getByLabel("Message", { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

export async function seriousViolations(page: Page) {
  // A preview's content is the agent's.
  const { violations } = await new AxeBuilder({ page }).options({ iframes: false }).setLegacyMode().analyze();
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) =>
      nodes.map(({ target, failureSummary }) => `${id} at ${target.join(" ")}: ${failureSummary ?? ""}`),
    );
}
