import { button, call, expect, gate, run, say, status, test, transcript, until } from "./rig";

test("an action is approved, and the next rejected with a reason, by keyboard", async ({ page, server, model }) => {
  model.script("Tidy", [run("touch one"), run("touch two # \u202eharmless")]);
  await page.goto(server.link(`/c/${await server.begin("Tidy up", { settings: { confirm: "always" } })}`));
  const question = page.getByRole("region", { name: "Your approval is needed" });
  await expect(question.locator("pre")).toHaveText("touch one");
  expect(server.read("one")).toBeUndefined();
  await expect(button(page, "Approve")).toBeEnabled();
  await button(page, "Approve").press("Enter");

  await expect(question.locator("pre")).toHaveText("touch two # \\u{202e}harmless");
  await expect(button(page, "Reject")).toBeEnabled();
  await page.getByLabel("Reason to reject").fill("Not that one");
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await expect(status(page)).toHaveText("Finished");
  expect([server.read("one"), server.read("two")]).toEqual(["", undefined]);
  expect(model.heard()).toContain("Not that one");
});

test("a run streams, takes a message, pauses, steps and stops", async ({ page, server, model }) => {
  const [begin, rest] = [gate(), gate()];
  model.script("Build", [
    {
      ...run(`echo under-$((1+1)); ${until("go")}`),
      say: [begin.opened, "First **half**", rest.opened, " and the rest."],
    },
    run("touch stepped"),
    run("echo begun-$((2+2)); sleep 600"),
  ]);
  await page.goto(server.link(`/c/${await server.begin("Build it")}`));
  await expect(transcript(page)).toContainText("Working…");
  begin.open();
  await expect(transcript(page).locator("strong")).toHaveText("half");
  rest.open();
  await expect(transcript(page)).toContainText("under-2");
  await expect(transcript(page).locator(".markdown")).toHaveText("First half and the rest.");

  await say(page, "Use tabs");
  await expect(page.locator(".message.queued")).toContainText("Use tabs");
  await button(page, "Pause").click();
  await expect(page.getByText("It pauses after this step.")).toBeVisible();
  server.write("go");
  await expect(status(page)).toHaveText("Paused");
  expect(server.read("stepped")).toBeUndefined();

  await button(page, "Step").click();
  await expect(page.locator(".divider", { hasText: "Paused" })).toHaveCount(2);
  expect(server.read("stepped")).toBe("");
  expect(model.heard()).toContain("Use tabs");
  await button(page, "Continue").click();
  await expect(transcript(page)).toContainText("begun-4");
  await button(page, "Stop").click();
  await expect(page.getByRole("button", { name: /sleep 600 Interrupted/ })).toBeVisible();
});

test("a reload in the middle of a run loses nothing, and shows nothing twice", async ({ page, server, model }) => {
  model.script("Count", [run("echo one", "Step one."), run(until("go"), "Step two."), { say: "Step three." }]);
  await page.goto(server.link(`/c/${await server.begin("Count")}`));
  await expect(transcript(page)).toContainText("Step two.");
  await page.getByLabel("Message", { exact: true }).fill("half a thought");
  await page.reload();
  await expect(button(page, "Stop")).toBeVisible();
  await expect(page.getByLabel("Message", { exact: true })).toHaveValue("half a thought");
  server.write("go");
  await expect(transcript(page).locator(".markdown")).toHaveText(["Step one.", "Step two.", "Step three."]);
});

test("the page outlasts a killed server, and so does a message", async ({ page, server, model }) => {
  model.script("Count", [
    run(`echo ran >> count; ${until("never")}`, "Step one."),
    { say: "Step two." },
    { say: "Step three." },
  ]);
  await page.goto(server.link(`/c/${await server.begin("Count")}`));
  await expect(transcript(page)).toContainText("Step one.");
  await expect.poll(() => server.read("count")).toBe("ran\n");
  await server.stop();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await say(page, "Still there?");
  await expect(page.getByRole("alert")).toContainText("cannot be reached");

  await server.start();
  await expect(page.getByText("Reconnecting")).toBeHidden();
  await expect(status(page)).toHaveText("Finished");
  await button(page, "Send").click();
  await expect(transcript(page).locator(".markdown")).toHaveText(["Step one.", "Step two.", "Step three."]);
  await expect(page.locator(".message")).toHaveText(["Count", "Still there?"]);
  expect(server.read("count")).toBe("ran\n");
});

test("a delegate is followed while it works, and a cell shows its calls", async ({ page, server, model }) => {
  model.script("Hand over", [
    call("task", { prompt: "Look around", description: "Survey" }),
    call("python", { code: 'terminal(command="echo from-a-cell")' }),
  ]);
  model.script("Look around", [run(until("go"), "Looking now."), { say: "All is well." }]);
  await page.goto(server.link(`/c/${await server.begin("Hand over")}`));
  await expect(page.locator(".card .nested")).toContainText("Looking now.");
  server.write("go");
  await expect(status(page)).toHaveText("Finished");
  await page.getByRole("button", { name: "Delegate Survey" }).click();
  await expect(page.locator(".card .nested")).toContainText("All is well.");
  await page.getByRole("button", { name: "Python" }).click();
  await expect(page.locator(".card .card").getByRole("button", { name: "Run echo from-a-cell" })).toBeVisible();
});

test("a long conversation opens at its end, and pages back to its start", async ({ page, server, model }) => {
  model.script("Go on", (turn) => (turn < 80 ? run(`echo ${turn}`, `Turn ${turn}.`) : { say: "The end." }));
  await page.goto(server.link(`/c/${await server.play("Go on")}`));
  await expect(page.getByText("The end.")).toBeInViewport();
  await expect(page.getByText("Turn 0.")).toHaveCount(0);
  const first = await transcript(page).locator(".markdown").first().innerText();
  await button(page, "Show earlier steps").click();
  await expect(transcript(page).locator(".markdown").first()).not.toHaveText(first);
  await expect(page.getByText(first, { exact: true })).toBeInViewport();
  await button(page, "Show earlier steps").click();
  await expect(transcript(page).locator(".markdown")).toHaveText([
    ...Array.from({ length: 80 }, (_, turn) => `Turn ${turn}.`),
    "The end.",
  ]);
  await button(page, "Go to the latest").click();
  await expect(page.getByText("The end.")).toBeInViewport();

  await page.goto(`${page.url()}/step/3`);
  await expect(transcript(page).getByText("Turn 2.")).toBeInViewport();
  await say(page, "And now?");
  await expect(transcript(page).getByText("And now?")).toBeInViewport();
});

test("a question says when there is more of it, and is never squeezed out of sight", async ({
  page,
  server,
  model,
}) => {
  model.script("Tidy", [run(`echo hello${"\n".repeat(40)}touch hidden`)]);
  await page.setViewportSize({ width: 740, height: 360 });
  await page.goto(server.link(`/c/${await server.begin("Tidy up", { settings: { confirm: "always" } })}`));
  const subject = page.locator(".question-subject");
  await expect(page.getByText("There is more.")).toBeVisible();
  expect((await subject.boundingBox())?.height).toBeGreaterThanOrEqual(120);
  await subject.press("End");
  await expect(page.getByText("There is more.")).toBeHidden();
  await expect(button(page, "Reject")).toBeEnabled();
  await page.getByLabel("Reason to reject").press("Enter");
  await expect(status(page)).toHaveText("Finished");
  expect(server.read("hidden")).toBeUndefined();
});
