import { button, call, expect, panel, run, tab, test } from "./rig";

test("the terminal is a real one in the sandbox, and outlasts a look elsewhere", async ({ page, server }) => {
  server.write("../home/private", "secret");
  await page.goto(server.link(`/c/${await server.play("Hello")}/terminal`));
  await expect(panel(page)).toContainText(/shop [$#]/);
  await page.keyboard.type(`kept=$((6*7)); test -t 0 && echo made > made.txt; cat ${server.folder}/home/private\n`);
  await expect(panel(page)).toContainText("No such file");
  expect(server.read("made.txt")).toBe("made\n");

  await tab(page, "Cost").click();
  await tab(page, "Terminal").click();
  await page.setViewportSize({ width: 500, height: 700 });
  await panel(page).locator(".xterm").click();
  await page.keyboard.type("clear; echo answer-$kept-$(($(stty size | cut -d' ' -f2) < 70))\n");
  await expect(panel(page)).toContainText("answer-42-1");
  await page.keyboard.type("exit 3\n");
  await expect(panel(page)).toContainText("The shell ended with exit code 3.");
  await page.keyboard.press("Shift+Escape");
  await page.keyboard.press("Enter");
  await expect(panel(page)).not.toContainText("answer-42");
  await expect(panel(page)).toContainText(/shop [$#]/);
});

test("the editor changes only what was typed, and never saves over a change unasked", async ({ page, server }) => {
  const files = { "crlf.txt": "\ufeffone\r\ntwo", "mixed.txt": "one\r\ntwo\nthree\rfour\t" };
  for (const [name, text] of Object.entries(files)) server.write(`src/${name}`, text);
  server.write("src/latin.txt", Buffer.from([0xe9]));
  await page.goto(server.link(`/c/${await server.play("Hello")}/files`));
  await button(page, "src").click();
  const type = async (text: string) => {
    await panel(page).getByRole("textbox").press("Control+End");
    await page.keyboard.type(text);
  };
  for (const [name, text] of Object.entries(files)) {
    await button(page, name).click();
    await expect(page.getByRole("textbox", { name: `src/${name}` })).toBeVisible();
    await type("!\nend");
    await page.keyboard.press("Control+s");
    await expect.poll(() => server.read(`src/${name}`)).toBe(`${text}!${name === "crlf.txt" ? "\r" : ""}\nend`);
    await expect(button(page, "Save")).toBeHidden();
  }

  await panel(page).getByRole("textbox").press("Control+Home");
  await page.keyboard.press("End");
  await page.keyboard.type("?");
  await page.keyboard.press("Control+s");
  await expect.poll(() => server.read("src/mixed.txt")).toMatch(/^one\?\r\ntwo/);
  await tab(page, "Changes").click();
  await expect(panel(page).locator(".diff-code-insert").filter({ hasText: "one?" })).toBeVisible();
  await tab(page, "Files").click();

  await type(" mine");
  await button(page, "latin.txt").click();
  await expect(panel(page)).toContainText("Not a UTF-8 text file");
  server.write("src/mixed.txt", "theirs");
  await button(page, "mixed.txt Not saved").click();
  await button(page, "Save").click();
  await expect(panel(page)).toContainText("The file has changed since you began to edit it.");
  expect(server.read("src/mixed.txt")).toBe("theirs");
  await button(page, "Overwrite").click();
  await expect.poll(() => server.read("src/mixed.txt")).toMatch(/end mine$/);
});

test("a change that is made while the diff first loads is shown", async ({ page, server }) => {
  const id = await server.play("Hello");
  const socket = page.waitForEvent("websocket");
  await page.goto(server.link(`/c/${id}/files`));
  const checkpoint = (await socket).waitForEvent("framereceived", ({ payload }) => payload.includes('"checkpoint"'));
  // Until the refreshes of the page's own start are over.
  await page.waitForTimeout(1500);
  await page.route("**/checkpoint", (route) => route.fulfill({ status: 204 }));
  await page.route(
    "**/diff*",
    async (route) => {
      const response = await route.fetch();
      server.write("late.txt", "late\n");
      await server.api(`/conversations/${id}/checkpoint`, undefined, "POST");
      await checkpoint;
      await page.waitForTimeout(300);
      await route.fulfill({ response });
    },
    { times: 1 },
  );
  await tab(page, "Changes").click();
  await expect(panel(page).locator(".diff-code-insert")).toHaveText("late");
});

test("a preview works with the network off, and cannot reach the app or its token", async ({
  page,
  server,
  model,
  browser,
}) => {
  server.write("index.html", "<h1>Served</h1>");
  model.script("Serve", [
    run("python3 -u -m http.server 3000 >$TMPDIR/log 2>&1 & until grep http: $TMPDIR/log; do sleep 0.1; done"),
  ]);
  const id = await server.play("Serve", { settings: { "sandbox.network": false } });
  await page.goto(server.link(`/c/${id}/preview`));
  await page.getByLabel("Port").fill("3001");
  await button(page, "Open").click();
  await expect(page.getByRole("alert")).toContainText("nothing in the sandbox answers on port 3001");
  await button(page, "localhost:3000").click();
  const heading = page.frameLocator("iframe").getByRole("heading");
  await expect(heading).toHaveText("Served");

  const seen = await heading.evaluate(async (_, app) => {
    const refused = (work: () => unknown) =>
      Promise.resolve()
        .then(work)
        .then(
          () => false,
          () => true,
        );
    return {
      origin: location.origin,
      parent: await refused(() => parent.localStorage.length),
      api: await refused(() => fetch(`${app}/api/v1/conversations`, { credentials: "include" })),
      ownApi: (await fetch("/api/v1/conversations")).status,
    };
  }, server.url);
  expect(seen).toEqual({
    origin: expect.stringContaining("//3000-") as unknown,
    parent: true,
    api: true,
    ownApi: 404,
  });

  const [own] = await Promise.all([page.context().waitForEvent("page"), button(page, "Open in a new tab").click()]);
  await expect(own.getByRole("heading")).toHaveText("Served");
  expect(await own.evaluate(() => [localStorage.length, document.cookie, opener as unknown])).toEqual([0, "", null]);

  const stranger = await browser.newPage();
  expect((await stranger.goto(seen.origin))?.status()).toBe(403);
  await stranger.close();
});

test("the agent's browser is seen as it is now", async ({ page, server, model }) => {
  server.write("index.html", "<title>Before</title><button onclick=\"document.title='After'\">Go</button>");
  model.script("Browse", [
    call("browser_navigate", { url: "./index.html" }),
    { say: "Open." },
    call("browser_click", { index: 1 }),
  ]);
  const id = await server.play("Browse");
  await page.goto(server.link(`/c/${id}/browser`));
  await expect(page.getByRole("img", { name: "Before" })).toHaveJSProperty("naturalWidth", 1280);
  await server.api(`/conversations/${id}/messages`, { text: "Click" });
  await expect(page.getByRole("img", { name: "After" })).toBeVisible();
});

test("VS Code opens on the live workspace, only for the browser that asked", async ({ page, server, browser }) => {
  test.setTimeout(240_000);
  server.write("hello.txt", "from the workspace");
  await page.goto(server.link(`/c/${await server.play("Hello")}`));
  const [code] = await Promise.all([page.context().waitForEvent("page"), button(page, "Open in VS Code").click()]);
  await code.getByRole("treeitem", { name: "hello.txt" }).click({ timeout: 120_000 });
  await code.locator(".view-line", { hasText: "workspace" }).click({ timeout: 60_000 });
  await code.keyboard.type(", edited");
  await code.keyboard.press("Control+s");
  await expect.poll(() => server.read("hello.txt")).toBe("from the workspace, edited");
  if (process.env.SCREENSHOTS) await code.screenshot({ path: `${process.env.SCREENSHOTS}/code.png` });

  const stranger = await browser.newPage();
  expect((await stranger.goto(code.url()))?.status()).toBe(403);
  await stranger.close();
});
