// Every screen, as `inspect` checks it.
import { button, call, expect, gate, panel, run, status, tab, test } from "./rig";
import { inspect, SIZES } from "./rig/inspect";
import { CHECK, FIX, setUpShop, TASK } from "./rig/shop";

test.describe.configure({ timeout: 300_000 });

test("the screens before a task", async ({ page, bare, model }) => {
  setUpShop(bare, model);
  await bare.start();
  await page.goto(bare.url);
  await expect(button(page, "Sign in")).toBeVisible();
  await inspect(page, "sign-in");
  await page.goto(bare.link());
  await expect(button(page, "Test connection")).toBeVisible();
  await inspect(page, "first-run");

  bare.useModel(model);
  await page.reload();
  await page.getByText("More options").click();
  await inspect(page, "new-task");
  await page.getByLabel("Folder").click();
  await expect(button(page, "docs")).toBeVisible();
  await inspect(page, "folders");
  await page.goto(`${bare.url}/c/0000`);
  await expect(page.getByText("cannot be opened")).toBeVisible();
  await inspect(page, "missing");
});

test("the screens of the settings", async ({ page, server }) => {
  await server.api(
    "/profiles/sonnet",
    { model: "anthropic/claude-sonnet-5-5", api_key: "sk-made-up-0123456789" },
    "PUT",
  );
  await server.api("/secrets/NPM_TOKEN", { value: "made-up-0123456789" }, "PUT");
  await server.api("/skills/release", { value: "---\ndescription: How to cut a release\n---\nTag it." }, "PUT");
  await page.goto(server.link("/settings"));
  for (const section of ["Models", "Sandbox", "Approvals", "Secrets", "MCP servers", "Skills", "This browser"]) {
    await tab(page, section).click();
    await expect(page.getByRole("heading", { name: section })).toBeVisible();
    await inspect(page, `settings-${section.toLowerCase().replace(" ", "-")}`);
  }
  await tab(page, "MCP servers").click();
  await button(page, "Add a server").click();
  await inspect(page, "settings-dialog");
});

test("the screens of a conversation", async ({ page, server, model }) => {
  setUpShop(server, model);
  const id = await server.play(TASK, { settings: { "verify.command": CHECK } });
  await page.goto(server.link(`/c/${id}`));
  await expect(page.locator(".diff").first()).toBeVisible();
  await inspect(page, "chat");
  await tab(page, "Changes").click();
  await expect(panel(page).locator(".diff")).toBeVisible();
  await inspect(page, "changes");
  await page.getByRole("link", { name: "Step 5" }).click();
  await expect(panel(page).locator(".diff")).toBeVisible();
  await inspect(page, "timeline");
  await button(page, "Files then").click();
  await button(page, "cart.py").click();
  await expect(panel(page).getByText("ROUND_HALF_UP").first()).toBeVisible();
  await inspect(page, "timeline-files");
  await button(page, "Rewind here").click();
  await inspect(page, "rewind");
  await button(page, "Cancel").click();

  await tab(page, "Files").click();
  await button(page, "docs").click();
  await button(page, "test_cart.py").click();
  await expect(panel(page).getByText("test_quantities")).toBeVisible();
  await inspect(page, "files");
  await tab(page, "Terminal").click();
  await expect(panel(page)).toContainText(/shop [$#]/);
  await page.keyboard.type(`ls --color; ${CHECK}\n`);
  await expect(panel(page)).toContainText("OK");
  await inspect(page, "terminal");

  await server.api(`/conversations/${id}/condense`, {});
  await server.api(`/conversations/${id}/messages`, { text: "Thanks." });
  await server.settle(id);
  await tab(page, "Cost").click();
  await expect(panel(page).locator("canvas")).toHaveCount(2);
  await inspect(page, "cost");
  await button(page, "More actions").click();
  await inspect(page, "menu");
  await page.keyboard.press("Escape");

  await page.setViewportSize(SIZES.phone);
  await button(page, "Menu").click();
  await inspect(page, "drawer");
});

test("the screens of work under way", async ({ page, server, model }) => {
  setUpShop(server, model);
  const publish = gate();
  model.script("Check the page", [
    run(
      "cd public; python3 -u -m http.server 0 --bind 127.0.0.1 >$TMPDIR/log 2>&1 & cd ..; until grep http: $TMPDIR/log; do sleep 0.1; done",
    ),
    call("browser_navigate", { url: "./public/index.html" }),
    call("browser_get_state", { include_screenshot: true }),
    call("task", { prompt: "List the docs", description: "Read the docs" }),
    { ...run("git push --force origin main"), say: ["The page is right, so I will publish it.", publish.opened] },
  ]);
  model.script("List the docs", [run("ls docs"), { say: "There is one page, on pricing." }]);
  const id = await server.begin("Check the page, and publish it");
  await page.goto(server.link(`/c/${id}/browser`));
  await expect(panel(page).getByRole("img", { name: "Shop" })).toBeVisible();
  await expect(page.getByText("I will publish it")).toBeVisible();
  await server.api(`/conversations/${id}`, { settings: { confirm: "always" } }, "PATCH");
  publish.open();
  await expect(status(page)).toHaveText("Needs approval");
  await inspect(page, "browser");
  await tab(page, "Preview").click();
  await inspect(page, "preview-empty");
  await button(page, "Open").click();
  await expect(page.frameLocator("iframe").getByText("Your cart")).toBeVisible();
  await inspect(page, "preview");
  await tab(page, "Chat").click();
  await page.getByRole("button", { name: "Read the docs" }).click();
  await expect(page.getByText("There is one page")).toBeVisible();
  await inspect(page, "approval");
  await server.stop();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await inspect(page, "reconnecting");
});

test("the screen of several attempts", async ({ page, server, model }) => {
  setUpShop(server, model);
  const ways = [
    { calls: FIX },
    run("sed -i 's/, 2)$/, 3)/' cart.py"),
    run("sed -i 's/2.68/2.67/' test_cart.py; echo >>cart.py"),
  ];
  model.script(TASK, (turn) => (turn === 0 && ways.shift()) || { say: "Done." });
  const id = await server.begin(TASK, { attempts: 3, settings: { "verify.command": CHECK, "verify.retries": 0 } });
  await page.goto(server.link(`/c/${id}/attempts`));
  await expect(page.getByText("Applied", { exact: true })).toBeVisible();
  await inspect(page, "attempts");
});
