import { readFileSync } from "node:fs";
import type { Api } from "../src/api/types";
import { button, expect, type Model, panel, run, say, status, tab, test, transcript } from "./rig";

function scriptVersions(model: Model) {
  model.script("Write", [
    ...["one", "two", "three"].map((word) => run(`echo ${word} > note.txt`, `Wrote ${word}.`)),
    { say: "Done." },
  ]);
}

test("the timeline shows files as they were, rewinds, and undoes that", async ({ page, server, model }) => {
  scriptVersions(model);
  const id = await server.play("Write");
  await page.goto(server.link(`/c/${id}/step/3`));
  await expect(panel(page).locator(".diff-code-insert")).toHaveText("three");
  await button(page, "Files then").click();
  await button(page, "note.txt").click();
  await page.getByRole("slider").press("ArrowLeft");
  await expect(panel(page).getByRole("textbox")).toHaveText("two");
  await expect(page).toHaveURL(`${server.url}/c/${id}/step/2`);
  await page.getByRole("slider").press("Home");
  await expect(panel(page)).toContainText("The file was not there at this step");
  await button(page, "Next step").click();
  await expect(panel(page).getByRole("textbox")).toHaveText("one");
  expect(server.read("note.txt")).toBe("three\n");

  await button(page, "Rewind here").click();
  await button(page, "Rewind").click();
  await expect(transcript(page).locator(".markdown")).toHaveText(["Wrote one."]);
  expect(server.read("note.txt")).toBe("one\n");
  await page.getByRole("slider").press("End");
  await expect(panel(page).locator(".badge")).toHaveText("Rewound");

  await page.reload();
  await expect(transcript(page).locator(".markdown")).toHaveText(["Wrote one."]);
  model.script("Write", () => ({ say: "Later work." }));
  await say(page, "More");
  await expect(status(page)).toHaveText("Finished");
  await button(page, "Undo").click();
  await page.getByRole("dialog").getByRole("button", { name: "Undo" }).click();
  await expect(transcript(page).locator(".markdown")).toHaveCount(4);
  await expect.poll(() => server.read("note.txt")).toBe("three\n");
});

test("a fork goes on from its step, in a folder of its own", async ({ page, server, model }) => {
  scriptVersions(model);
  const id = await server.play("Write");
  await page.goto(server.link(`/c/${id}/step/1`));
  await button(page, "Fork here").click();
  await button(page, "Fork").click();
  await expect(page.getByRole("link", { name: "Forked at step 1" })).toBeVisible();
  const fork = await server.api<Api["Snapshot"]>(new URL(page.url()).pathname.replace("/c/", "/conversations/"));
  expect(readFileSync(`${fork.directory}/note.txt`, "utf8")).toBe("one\n");

  model.script("Write", () => ({ say: "Another way." }));
  await say(page, "Try again");
  await expect(transcript(page).locator(".markdown")).toHaveText(["Wrote one.", "Another way."]);
  expect(server.read("note.txt")).toBe("three\n");
});

test("attempts are compared, the best is applied, and another can take its place", async ({ page, server, model }) => {
  server.write("value", "start\n");
  const ways = [run("echo right > value"), run("echo wrong > value")];
  model.script("Set", (turn) => (turn === 0 && ways.shift()) || { say: "Done." });
  await page.goto(server.link());
  await page.getByLabel("Task").fill("Set the value");
  await page.getByLabel("Check command").fill("grep -q right value");
  await page.getByLabel("Attempts").fill("2");
  await button(page, "Start").click();

  const winner = page.getByRole("article").filter({ hasText: "right" });
  const loser = page.getByRole("article").filter({ hasText: "wrong" });
  await expect(winner).toContainText(/Best.*Applied.*Passed.*\$0\.0/);
  await expect(loser).toContainText("Failed");
  expect(server.read("value")).toBe("right\n");
  await loser.getByRole("button", { name: "Apply" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Apply" }).click();
  await expect(page.getByRole("alert")).toContainText("value: it was edited meanwhile");
  await button(page, "Cancel").click();

  await winner.getByRole("link").click();
  await button(page, "Undo").click();
  await expect.poll(() => server.read("value")).toBe("start\n");
  await tab(page, "Attempts").click();
  await loser.getByRole("button", { name: "Apply" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Apply" }).click();
  await expect.poll(() => server.read("value")).toBe("wrong\n");
});
