// How many bytes one execution stores when it carries the same data many times.
import assert from "node:assert/strict";
import { setImmediate as nextTick } from "node:timers/promises";
import { type Stream, type Workflow, workflow } from "millrace";
import { createEngine, type Engine } from "millrace/server";
import { z } from "zod";
import { withGrowth } from "../database-size.js";
import { range } from "../measuring.js";
import { nextTurn, noise, type Turn } from "../real-data.js";

interface Location {
  databaseUrl: string;
}

/** In megabytes. It runs once before, since a table's first rows also make its first pages. */
async function storedBy(
  { databaseUrl }: Location,
  workflows: Workflow[],
  run: (engine: Engine) => Promise<void>,
) {
  const engine = await createEngine({ databaseUrl, workflows });
  await run(engine);
  return (await withGrowth(databaseUrl, () => run(engine))).bytes / 1e6;
}

export function agent(location: Location) {
  const [turns, tokens] = [60, 300];
  const transcript = z.object({ turns: z.array(z.object({ role: z.string(), text: z.string() })) });
  const turn = workflow({ id: "turn", input: transcript }, (start) =>
    start.step("answer", async (before, ctx) => {
      const answer: Turn = await nextTurn(before.turns, 13 * tokens);
      for (const token of range(tokens)) {
        ctx.progress(answer.text.slice(13 * token, 13 * (token + 1)));
        if (token % 10 === 0) await nextTick();
      }
      return { turns: [...before.turns, answer] };
    }),
  );
  const talk = workflow({ id: "agent", input: transcript }, (start) =>
    start.loop("turns", turn, { until: (now) => now.turns.length === turns, maxIterations: turns }),
  );
  return storedBy(location, [talk], async (engine) => {
    assert.equal((await (await engine.start(talk, { turns: [] })).result()).turns.length, turns);
  });
}

export function polls(location: Location) {
  const poll = workflow({ id: "poll", input: z.custom<{ polls: number; report: string[] }>() }, (start) =>
    // Each answer is parsed anew, as one from another service would be.
    start.loop(
      "check",
      ({ polls, report }) => ({ polls: polls + 1, report: JSON.parse(JSON.stringify(report)) }),
      {
        until: ({ polls }) => polls === 200,
        maxIterations: 200,
      },
    ),
  );
  return storedBy(location, [poll], async (engine) => {
    const report = range(1000).map(() => noise(97));
    assert.deepEqual(await (await engine.start(poll, { polls: 0, report })).result(), { polls: 200, report });
  });
}

export function taps(location: Location) {
  const tapped = workflow({ id: "taps", input: z.string() }, (start) =>
    range(10).reduce((stream: Stream<string>, tap) => stream.tap(`tap-${tap}`, () => {}), start),
  );
  return storedBy(location, [tapped], async (engine) => {
    const text = noise(1e6);
    assert.equal(await (await engine.start(tapped, text)).result(), text);
  });
}

export function signalData(location: Location) {
  const approved = workflow({ id: "approved", signals: { go: z.string() } }, (start) =>
    start
      .waitForSignal("wait", "go")
      .split("each", () => range(1000))
      .step("measure", (_, ctx) => ctx.metadata["signal.data"].length, { concurrency: 256 })
      .gather("all"),
  );
  return storedBy(location, [approved], async (engine) => {
    const run = await engine.start(approved);
    await run.signal("go", { data: noise(30_000) });
    assert.deepEqual(await run.result(), Array(1000).fill(30_000));
  });
}

/** The megabytes that an execution stores until its last item fails, and that its retry adds. */
export async function retry({ databaseUrl }: Location) {
  const items = 15_000;
  let isBroken = true;
  const importing = workflow({ id: "import" }, (start) =>
    start
      .split("each", () => range(items).map((index) => ({ index, text: noise(200) })))
      .step(
        "save",
        ({ index }) => {
          if (isBroken && index === items - 1) throw new Error("Broken");
          return noise(20);
        },
        { concurrency: 16 },
      ),
  );
  const quiet = () => {};
  const logger = { debug: quiet, info: quiet, warn: quiet, error: quiet };
  const engine = await createEngine({ databaseUrl, workflows: [importing], logger });
  const origin = await withGrowth(databaseUrl, async () => {
    const run = await engine.start(importing);
    assert.equal((await run.awaitEnd()).status, "FAILURE");
    return run;
  });
  isBroken = false;
  const fork = await withGrowth(databaseUrl, async () => (await origin.result.retryNode("save")).results());
  assert.equal(fork.result.length, items);
  return { origin: origin.bytes / 1e6, fork: fork.bytes / 1e6 };
}
