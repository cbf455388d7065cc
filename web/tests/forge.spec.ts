// Against a real Gitea, whose OAuth tokens last so briefly that each use renews them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { button, create, expect, say, status, test } from "./rig";
import { inspect } from "./rig/inspect";

const GITEA = resolve(import.meta.dirname, "../../scripts/rigs/services/gitea");

test("an OAuth sign-in, a picked repository and a pull request", async ({ context, server, model }) => {
  test.setTimeout(180_000);
  const gitea = spawn(GITEA, [`${server.folder}/gitea`], { stdio: ["ignore", "pipe", "inherit"] });
  const [ready] = (await once(createInterface(gitea.stdout), "line")) as [string];
  const [url = "", token, password = ""] = ready.split(" ");
  const ask = async <T>(route: string, body?: object) => {
    const headers = { authorization: `token ${token ?? ""}`, "content-type": "application/json" };
    return (await (
      await fetch(`${url}/api/v1${route}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
    ).json()) as T;
  };
  try {
    for (const name of ["shop", "other"])
      await ask("/user/repos", { name, private: true, auto_init: true, default_branch: "main" });
    await ask("/repos/owner/shop/branches", { new_branch_name: "next" });
    const redirect_uris = [`${server.url}/settings/forges`];
    const application = await ask<{ client_id: string; client_secret: string }>("/user/applications/oauth2", {
      name: "Ironhand",
      redirect_uris,
      confidential_client: true,
    });

    // Not the rig's page, which may not leave the app.
    const page = await context.newPage();
    await page.goto(server.link("/settings/forges"));
    await button(page, "Add an account").click();
    await page.getByLabel("Forge", { exact: true }).selectOption("gitea");
    await page.getByLabel("Address").fill(url);
    await button(page, "OAuth").click();
    await page.getByLabel("Client ID").fill(application.client_id);
    await page.getByLabel("Client secret").fill(application.client_secret);
    await inspect(page, "forge-account");
    await button(page, "Sign in").click();
    await page.locator("#user_name").fill("owner");
    await page.locator("#password").fill(password);
    await page.keyboard.press("Enter");
    await page.locator("#authorize-app").click();
    await expect(page.locator(".items")).toContainText("Gitea / Forgejo · owner");
    await expect(page).toHaveURL(redirect_uris[0] ?? "");
    await inspect(page, "settings-forges");

    model.script("Add a note", [
      create("note.txt", "one\n"),
      { say: "Added the note." },
      create("more.txt", "two\n"),
      { say: "Added more." },
    ]);
    await page.getByRole("link", { name: "New task" }).click();
    await page.getByLabel("Folder").click();
    await button(page, "Repository").click();
    await page.getByLabel("Filter").fill("SHO");
    await expect(button(page, "owner/other")).toBeHidden();
    await button(page, "owner/shop").click();
    await page.getByLabel("Branch", { exact: true }).selectOption("next");
    await inspect(page, "repositories");
    await button(page, "Use this repository").click();
    await page.getByLabel("Task").fill("Add a note");
    await button(page, "Start").click();

    for (const answer of ["Added the note.", "Added more."]) {
      if (answer === "Added more.") await say(page, "And more");
      await expect(page.locator(".markdown").last()).toHaveText(answer);
      await expect(status(page)).toHaveText("Finished");
      await button(page, "Open pull request").click();
      await expect(page.getByLabel("Description")).toHaveValue(answer);
      await inspect(page, "pull-request");
      await page.getByRole("dialog").getByRole("button", { name: "Open pull request" }).click();
      await expect(page.getByRole("link", { name: `${url}/owner/shop/pulls/1` })).toBeVisible();
      await button(page, "Close").click();
    }
    expect(await ask("/repos/owner/shop/pulls")).toMatchObject([
      { title: "WIP: Add a note", body: expect.stringContaining("Added more.") as unknown, base: { ref: "next" } },
    ]);
    await expect
      .poll(() => ask("/repos/owner/shop/pulls/1/files"))
      .toMatchObject([{ filename: "more.txt" }, { filename: "note.txt" }]);
  } finally {
    gitea.kill();
    await once(gitea, "exit");
  }
});
