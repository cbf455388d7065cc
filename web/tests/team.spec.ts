// A team's server, with a real OpenID provider and real Docker.
import type { Page } from "@playwright/test";
import { test as base, button, expect, run, status, tab, transcript } from "./rig";
import { inspect } from "./rig/inspect";
import { CLIENT, startProvider } from "./rig/provider";
import type { Server } from "./rig/server";

const test = base.extend({
  server: async ({ bare, model }, use) => {
    const services = process.env.IRONHAND_SERVICES;
    if (!services) throw new Error("this needs Docker: run it through scripts/test-web");
    // The provider has to know the server's port.
    await bare.start();
    await bare.stop();
    const { issuer, stop } = await startProvider(bare.url);
    bare.provider = issuer;
    bare.env = {
      DOCKER_HOST: `unix://${services}/docker/socket`,
      IRONHAND_OIDC_SECRET: CLIENT.client_secret,
      IRONHAND_SLACK_SECRET: "made-up-0123456789",
      IRONHAND_SLACK_TOKEN: "made-up-9876543210",
    };
    bare.useModel(
      model,
      `workspace = "docker"
      image.name = "rig.test/debian:1"
      [team]
      issuer = "${issuer}"
      client_id = "${CLIENT.client_id}"
      url = "${bare.url}"
      folder = "${bare.folder}/people"
      slack.api = "${issuer}/no-slack"
      organisations.acme = { admins = ["admin@acme.test"], domains = ["acme.test"] }
      organisations.labs = { admins = ["admin@acme.test"] }`,
    );
    await bare.start();
    await use(bare);
    await bare.stop("SIGTERM");
    stop();
  },
});

test.describe.configure({ timeout: 300_000 });

async function signIn(page: Page, email: string, url: string) {
  // The provider would remember the last one.
  await page.context().clearCookies();
  await page.goto(url);
  await button(page, "Sign in").click();
  await page.getByLabel("Account").fill(email);
  await button(page, "Continue").click();
}

async function signOut(page: Page, server: Server) {
  await page.goto(`${server.url}/settings/account`);
  await button(page, "Sign out").click();
  await expect(button(page, "Sign in")).toBeVisible();
}

async function statusWith(server: Server, token: string) {
  return (await fetch(`${server.url}/api/v1/me`, { headers: { authorization: `Bearer ${token}` } })).status;
}

test("people sign in through the provider, make tokens, and sign out for good", async ({ page, server }) => {
  await page.goto(server.url);
  await expect(button(page, "Sign in")).toBeVisible();
  await inspect(page, "team-sign-in");
  await button(page, "Sign in").click();
  await button(page, "Refuse").click();
  await expect(page.getByRole("alert")).toContainText("access_denied");
  await signIn(page, "stranger@else.test", server.url);
  await expect(page.getByRole("alert")).toContainText("stranger@else.test is in no organisation");
  await page.goto(`${server.url}/signed-in?code=planted&state=planted`);
  await expect(page.getByRole("alert")).toContainText("another tab");

  await signIn(page, "admin@acme.test", `${server.url}/settings/account`);
  await expect(page).toHaveURL(`${server.url}/settings/account`);
  await expect(page.locator(".pairs")).toContainText("Organisationacme");
  await button(page, "Make an API token").click();
  await page.getByLabel("Name").fill("Nightly job");
  await button(page, "Save").click();
  const made = await page.getByRole("textbox", { name: "Your new token" }).inputValue();
  await inspect(page, "team-token");
  await button(page, "Close").click();
  await inspect(page, "team-account");
  expect(await statusWith(server, made)).toBe(200);
  await button(page, "Remove Nightly job").click();
  await button(page, "Remove").click();
  await expect.poll(() => statusWith(server, made)).toBe(401);
  await button(page, "Link Slack").click();
  await expect(page.getByRole("textbox", { name: "Link Slack" })).toHaveValue(/^@Ironhand link \w{20}$/);
  await button(page, "Close").click();

  const session = async () => (await page.evaluate(() => localStorage.getItem("ironhand.token"))) ?? "";
  const first = await session();
  await button(page, "Switch to labs").click();
  await page.getByTitle("admin@acme.test · labs").click();
  const second = await session();
  expect([await statusWith(server, first), await statusWith(server, second)]).toEqual([401, 200]);
  await signOut(page, server);
  expect(await statusWith(server, second)).toBe(401);
});

test("a member works and shares, a viewer reads, and an admin governs", async ({ page, server, model }) => {
  model.script("Greet", [run("echo hello > greeting"), { say: "The greeting is written." }]);
  await signIn(page, "admin@acme.test", `${server.url}/organisation`);
  await button(page, "Add a person").click();
  await page.getByLabel("E-mail address").fill("guest@else.test");
  await page.getByLabel("Role").selectOption("Viewer");
  await button(page, "Save").click();
  await expect(page.getByText("Has yet to sign in")).toBeVisible();
  await inspect(page, "team-people");
  await tab(page, "Policy").click();
  await page.getByLabel("US dollars a month, for each person").fill("20");
  await page.getByLabel("Allow any model").uncheck();
  await page.getByLabel("Allowed models").fill("*/gpt");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("its start and then *");
  await page.getByLabel("Allowed models").fill("openai/*\nanthropic/*");
  await button(page, "Save").click();
  await expect(page.getByText("Saved.")).toBeVisible();
  await page.reload();
  await expect(page.getByLabel("Allowed models")).toHaveValue("openai/*\nanthropic/*");
  await inspect(page, "team-policy");
  await signOut(page, server);

  await signIn(page, "member@acme.test", server.url);
  await page.getByLabel("Task", { exact: true }).fill("Greet the world.");
  await expect(page.getByRole("link", { name: "Organisation" })).toHaveCount(0);
  await inspect(page, "team-new-task");
  await page.getByLabel("Task", { exact: true }).press("Enter");
  await expect(status(page)).toHaveText("Finished");
  const address = page.url();
  await button(page, "Share").click();
  await page.getByLabel("Everybody in the organisation").check();
  await inspect(page, "team-share");
  await button(page, "Save").click();
  await expect(button(page, "Shared")).toBeVisible();
  await inspect(page, "team-conversation");
  await page.goto(`${server.url}/settings`);
  await expect(page.locator(".pairs")).toContainText(/\$0\.0\d+ of \$20\.00/);
  await signOut(page, server);

  await signIn(page, "guest@else.test", server.url);
  await expect(page.getByText("You are a viewer")).toBeVisible();
  await inspect(page, "team-viewer");
  await page.getByRole("link", { name: /Greet the world.*member@acme.test/ }).click();
  await expect(page).toHaveURL(address);
  await expect(transcript(page)).toContainText("The greeting is written.");
  await expect(page.getByText("It belongs to member@acme.test")).toBeVisible();
  await expect(page.locator(".tabs a")).toHaveText(["Chat", "Changes", "Timeline", "Cost"]);
  await tab(page, "Changes").click();
  await expect(page.locator(".panel")).toContainText("hello");
  await inspect(page, "team-reading");
  await signOut(page, server);

  await signIn(page, "admin@acme.test", `${server.url}/organisation/usage`);
  await expect(page.getByRole("row", { name: /member@acme.test openai\/scripted 2 / })).toBeVisible();
  await inspect(page, "team-usage");
  await tab(page, "Audit log").click();
  await expect(page.locator(".items")).toContainText("budget_per_person = 20.0");
  await inspect(page, "team-audit");
  await tab(page, "People").click();
  await button(page, "Remove guest@else.test").click();
  await button(page, "Remove").click();
  await expect(page.getByText("guest@else.test")).toHaveCount(0);
});
