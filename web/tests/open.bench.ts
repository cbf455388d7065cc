// How long a conversation takes to open, by its length. Each load has a new browser profile and a server that has just
// started, so nothing is cached on either side.
import type { Api } from "../src/api/types";
import { expect, run, test } from "./rig";

const ROUNDS = 9;
const EVENTS_IN_A_STEP = 4;

const median = (times: number[]) => times.toSorted((a, b) => a - b)[times.length >> 1] ?? NaN;

test("opening a long conversation", async ({ browser, server, model }) => {
  const conversations: { id: string; events: number; times: number[] }[] = [];
  for (const wanted of [100, 10_000]) {
    let steps = 0;
    const most = wanted / EVENTS_IN_A_STEP - (wanted > 100 ? 0 : 2);
    model.script("Go on", () =>
      steps++ < most ? run(`seq ${steps} ${steps + 20}`, `This is **step ${steps}**.`) : { say: "The end." },
    );
    const id = await server.play("Go on", { settings: { max_steps: 5000 } });
    conversations.push({
      id,
      events: (await server.api<Api["Snapshot"]>(`/conversations/${id}`)).last_event,
      times: [],
    });
  }

  for (let round = 0; round < ROUNDS; round++) {
    for (const { id, times } of conversations) {
      await server.stop("SIGTERM");
      await server.start();
      const page = await browser.newPage();
      await page.goto(server.link(`/c/${id}`), { waitUntil: "commit" });
      // The last reply is drawn, and so is the header, which needs the totals of the whole log.
      const opened = await page.waitForFunction(
        () =>
          document.querySelector(".facts") &&
          document.querySelector(".entries")?.textContent.includes("The end.") &&
          performance.now(),
      );
      times.push((await opened.jsonValue()) as number);
      await page.close();
    }
  }
  for (const { events, times } of conversations) console.log(`${events} events: ${median(times).toFixed(0)} ms`);
  const [short = NaN, long = NaN] = conversations.map(({ times }) => median(times));
  console.log(`ratio: ${(long / short).toFixed(2)}`);
  expect(conversations.at(-1)?.events).toBeGreaterThanOrEqual(10_000);
});
