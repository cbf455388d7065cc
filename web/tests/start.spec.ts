import { button, call, create, expect, KEY, run, say, status, tab, test, transcript } from "./rig";
import { CHECK, setUpShop, TASK } from "./rig/shop";

test("a first run signs in, tests a model, saves it and starts a task", async ({ page, bare, model }) => {
  await bare.start();
  await page.goto(bare.url);
  await page.getByLabel("Link or token").fill("a guess");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toHaveText("That is not this server's token.");
  await page.getByLabel("Link or token").fill(bare.link());
  await button(page, "Sign in").click();

  await page.getByLabel("Provider").selectOption("other");
  await page.getByLabel("Model", { exact: true }).fill("openai/scripted");
  await page.getByLabel("Base URL").fill(model.url);
  await page.getByLabel("API key").fill("sk-wrong-0123456789");
  await button(page, "Test connection").click();
  await expect(page.getByRole("alert")).toContainText("Incorrect API key");
  await page.getByLabel("API key").fill(KEY);
  await button(page, "Test connection").click();
  await expect(page.getByText("openai/scripted answers at")).toBeVisible();
  await button(page, "Save").click();

  model.script("Greet", [{ say: "Hello there." }]);
  await page.getByLabel("Task").fill("Greet me");
  await page.keyboard.press("Enter");
  await expect(transcript(page)).toContainText("Hello there.");
  expect(bare.read("../ironhand/config.toml")).not.toContain(KEY);
  // The price of this model is not known, which is not the same as free.
  await expect(page.locator(".facts")).not.toContainText("$");
});

test("a task with a check is followed to its end, and found again", async ({ page, server, model }) => {
  setUpShop(server, model);
  await server.play("Another matter");
  await page.goto(server.link());
  await expect(page).toHaveURL(`${server.url}/`);
  await page.getByLabel("Task").fill(TASK);
  await page.getByLabel("Check command").fill(CHECK);
  await page.getByLabel("Sandbox").selectOption("No network");
  await page.reload();
  await button(page, "Start").click();

  await expect(status(page)).toHaveText("Finished");
  await expect(page.locator(".facts")).toContainText("No network");
  await expect(page.getByRole("button", { name: "1 failed 2 passed" })).toBeVisible();
  await expect(transcript(page)).toContainText("2.67 != 2.68");
  await expect(transcript(page).locator("strong", { hasText: "3 tests" })).toBeVisible();
  await expect(page.getByRole("button", { name: `Check ${CHECK} Passed` })).toBeVisible();
  await expect(transcript(page).locator(".diff-code-insert .keyword").first()).toHaveText("from");
  await button(page, "Reasoning").click();
  await expect(transcript(page)).toContainText("A cent off suggests floating point");
  await page.locator(".dock").getByRole("button", { name: "To-do" }).click();
  await expect(page.getByRole("img", { name: "Done" })).toHaveCount(3);
  await tab(page, "Changes").click();
  await expect(page.locator(".diff-split")).toContainText("ROUND_HALF_UP");
  await tab(page, "Cost").click();
  await page.getByText("Every step as a table").click();
  await expect(page.getByRole("row", { name: /^Step 8 \d+ \d+% \$0\.00\d+$/ })).toBeVisible();

  const listed = page.locator(".listing li");
  await expect(listed).toHaveCount(2);
  await page.getByRole("searchbox").fill("CENT");
  await expect(listed).toHaveText([/Carts are.*Finished · shop\$0\.02/]);
});

test("a task works in the folder that was picked, with what was attached", async ({ page, server, model }) => {
  server.write("api/attachments/data.csv", "mine");
  model.script("Use these", [
    run("cat attachments/2-data.csv"),
    call("file_editor", { command: "view", path: "dot.png" }),
    create("made.txt", "x"),
  ]);
  await page.goto(server.link());
  const buffer = await page.locator(".brand").screenshot();
  server.write("api/dot.png", buffer);
  await page.getByLabel("Folder").click();
  await button(page, "api").click();
  await button(page, "Use this folder").click();
  await page.locator("input[type=file]").setInputFiles([
    { name: "data.csv", mimeType: "text/csv", buffer: Buffer.from("a,b\n1,2\n") },
    { name: "shot.png", mimeType: "image/png", buffer },
  ]);
  await page.getByLabel("Task").fill("Use these");
  await button(page, "Start").click();

  await expect(status(page)).toHaveText("Finished");
  expect([server.read("api/made.txt"), server.read("api/attachments/data.csv")]).toEqual(["x", "mine"]);
  for (const part of ["Attached file: attachments/2-data.csv", "1,2", "data:image/png"])
    expect(model.heard()).toContain(part);
  await expect(transcript(page).getByRole("img", { name: "Image" })).toHaveCount(2);

  await button(page, "More actions").click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.getByLabel("Title").fill("Data");
  await page.keyboard.press("Enter");
  await expect(page).toHaveTitle("Data · Ironhand");
  await say(page, "Thanks");
  await expect.poll(() => model.heard()).toContain("Thanks");
  await button(page, "More actions").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await button(page, "Delete").click();
  await expect(page.getByText("Your conversations will be listed here.")).toBeVisible();
});

test("the first load is under 300 kB", async ({ page, server, model }) => {
  model.script("Greet", [run("ls"), { say: "Hello **there**." }]);
  const id = await server.play("Greet me");
  await page.goto(server.link(`/c/${id}`), { waitUntil: "networkidle" });
  await expect(transcript(page)).toContainText("Hello there.");
  const sizes = await page.evaluate(() =>
    [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")].map(
      (entry) => (entry as PerformanceResourceTiming).transferSize,
    ),
  );
  const total = sizes.reduce((sum, size) => sum + size);
  console.log(`first load: ${Math.round(total / 1000)} kB`);
  expect(total).toBeGreaterThan(50_000);
  expect(total).toBeLessThan(300_000);
});
