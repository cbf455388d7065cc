import { button, expect, KEY, run, status, tab, test } from "./rig";

test("what is saved in the settings holds for the next task", async ({ page, server, model }) => {
  await page.goto(server.link("/settings"));
  await button(page, "Add a model").click();
  await page.getByLabel("Provider").selectOption("other");
  await page.getByLabel("Model", { exact: true }).fill("openai/second");
  await page.getByLabel("Base URL").fill(model.url);
  await page.getByLabel("API key").fill(KEY);
  await button(page, "Save").click();
  await button(page, "Make default").click();
  await expect(page.getByText("New tasks use openai/second.")).toBeVisible();

  await tab(page, "Sandbox").click();
  await page.getByLabel("Commands can reach the network").uncheck();
  await tab(page, "Approvals").click();
  await page.getByLabel("Never allow").fill("terminal(rm *)");
  await button(page, "Save").click();
  await expect(page.getByText("Saved.")).toBeVisible();
  await tab(page, "Secrets").click();
  await button(page, "Add a secret").click();
  await page.getByLabel("Name").fill("not a name");
  await page.getByLabel("Value").fill("made-up-0123456789");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toBeVisible();
  await page.getByLabel("Name").fill("DEPLOY_TOKEN");
  await button(page, "Save").click();

  await tab(page, "Skills").click();
  await button(page, "Add a skill").click();
  await page.getByLabel("Name").fill("release");
  await page.getByLabel("SKILL.md").fill("---\ndescription: How to ship\nlicense: MIT\n---\nTag it.");
  await button(page, "Save").click();
  await button(page, "Edit release").click();
  await expect(page.getByLabel("SKILL.md")).toHaveValue(/license: MIT/);
  await button(page, "Cancel").click();
  await tab(page, "MCP servers").click();
  await button(page, "Add a server").click();
  await page.getByLabel("Name").fill("notes");
  await page.getByLabel("Command").fill("notes-server");
  await page.getByLabel("Arguments").fill("--quiet");
  await button(page, "Save").click();
  await expect(page.locator(".items")).toContainText("notes-server --quiet");
  await button(page, "Remove notes").click();
  await button(page, "Remove").click();
  await expect(page.getByText("No MCP servers")).toBeVisible();

  server.write("kept");
  model.script("Deploy", [run("echo $DEPLOY_TOKEN"), run("rm kept")]);
  await page.getByRole("link", { name: "New task" }).click();
  await page.getByText("More options").click();
  await page.getByLabel("Give commands DEPLOY_TOKEN").check();
  await page.getByLabel("Task").fill("Deploy");
  await button(page, "Start").click();
  await expect(status(page)).toHaveText("Finished");
  await expect(page.locator(".facts")).toContainText(/openai\/second.*No network/);
  for (const part of ["<secret:DEPLOY_TOKEN>", "How to ship"]) expect(model.heard()).toContain(part);
  expect(server.read("kept")).toBe("");
});

test.describe(() => {
  test.use({ locale: "es-MX" });

  test("the language follows the browser until one is chosen, and choices outlast a reload", async ({
    page,
    server,
  }) => {
    await page.goto(server.link("/settings/appearance"));
    await expect(page.getByText("traducidos por un modelo")).toBeVisible();
    await page.getByLabel("Tema").selectOption("dark");
    await page.getByLabel("Idioma").selectOption("zh");
    await expect(page.getByRole("link", { name: "新建任务" })).toBeVisible();
    await expect(page.locator("html")).toHaveAttribute("lang", "zh-Hans");
    await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
    await button(page, "退出登录").click();
    await page.reload();
    await expect(button(page, "登录")).toBeVisible();
  });
});
