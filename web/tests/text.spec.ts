// Text from models, tools and files stays text. The rig also fails a test on any request to another origin.
import { splitPatch } from "../src/text/patch";
import { button, create, expect, panel, run, tab, test, transcript } from "./rig";

const MARKUP = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script><b id=bold>&amp;</b>`;

test("markup in a title, a reply, output, a file and its name is shown as it is", async ({ page, server, model }) => {
  const remote = `${model.url}/pixel.png`;
  const name = "<img src=x onerror=alert(1)>.html";
  model.script("Show", [
    create(name, MARKUP),
    run("cat *.html"),
    { say: `${MARKUP}\n\n![chart](${remote}) [run](javascript:document.title='taken') [inside](/settings) &copy;` },
  ]);
  await page.goto(server.link(`/c/${await server.play("Show <i>it</i>")}`));
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Show <i>it</i>");
  await page.getByRole("button", { name: "cat *.html" }).click();
  await expect(transcript(page).locator("pre", { hasText: "exit code 0" })).toContainText(MARKUP);
  await expect(transcript(page).locator(".diff")).toContainText(MARKUP);
  const reply = transcript(page).locator(".markdown");
  await expect(reply).toContainText("<script>document.title='taken'</script>");
  await expect(reply).toContainText("run inside ©");
  await expect(reply.getByRole("link")).toHaveText(["[Image not loaded: chart]"]);

  await tab(page, "Files").click();
  await button(page, name).click();
  await expect(panel(page).getByRole("textbox")).toHaveText(MARKUP);
  await expect(page.locator("main").locator("img, script, #bold")).toHaveCount(0);
  await expect(page).toHaveTitle("Show <i>it</i> · Ironhand");
});

test("the page's policy refuses markup, inline scripts and other origins", async ({ context, server, model }) => {
  const page = await context.newPage();
  await page.goto(server.link());
  await expect(page.evaluate(() => (document.body.innerHTML = "<b>"))).rejects.toThrow("TrustedHTML");
  await expect(page.evaluate(() => (document.createElement("script").textContent = "1"))).rejects.toThrow(
    "TrustedScript",
  );
  const refused = page.evaluate(
    (url) =>
      new Promise((resolve) => {
        document.addEventListener("securitypolicyviolation", (event) => {
          if (event.blockedURI === url) resolve(event.effectiveDirective);
        });
        new Image().src = url;
      }),
    `${model.url}/pixel.png`,
  );
  expect(await refused).toBe("img-src");
});

test("the server's patch is split by file, whatever their names and content", async ({ server, model }) => {
  const names = ["a b/c.txt", 'quote".txt', "tab\t.txt", "é 中.txt"];
  server.write("gone.txt", "-- a/comment\n");
  model.script("Make", [
    { calls: names.flatMap((name) => create(name, "one\rdiff --git a/x b/x\n++ b/y\n").calls ?? []) },
    run("rm gone.txt; printf '\\0' > z.bin"),
  ]);
  const { patch } = await server.api<{ patch: string }>(`/conversations/${await server.play("Make")}/diff`);
  const files = splitPatch(patch).map(({ path, kind, added, removed, isBinary }) => [
    path,
    isBinary ? "binary" : kind,
    added,
    removed,
  ]);
  expect(files.sort()).toEqual(
    [...names.map((name) => [name, "added", 2, 0]), ["gone.txt", "deleted", 0, 1], ["z.bin", "binary", 0, 0]].sort(),
  );
});

test("Markdown that is nested too deeply to parse is shown as text", async ({ page, server, model }) => {
  model.script("Nest", [{ say: `${">".repeat(5000)} the core` }]);
  await page.goto(server.link(`/c/${await server.play("Nest")}`));
  await expect(transcript(page)).toContainText("the core");
});
