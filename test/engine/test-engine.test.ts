import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { embedded } from "../support/databases.js";
import { engineWith, recordingLogger, sharedEngine } from "../support/engines.js";

const shared = sharedEngine(embedded);

test("advance waits for a slow step instead of timing it out", async () => {
  const slow = await shared.add(
    workflow({ id: "slow" }, (start) => start.step("work", () => sleep(700, "done"))),
  );
  const run = await shared.engine.start(slow);
  await shared.engine.advance("1h");
  expect(await run.result()).toBe("done");
});

test("an attempt in hang is timed out, and the next is waited for", async () => {
  const flaky = await shared.add(
    workflow({ id: "flaky" }, (start) =>
      start.step("work", (_, ctx) => (ctx.attempt === 1 ? hang(ctx) : sleep(50, ctx.attempt)), {
        timeout: "1m",
        retry: {},
      }),
    ),
  );
  const run = await shared.engine.start(flaky);
  await shared.engine.advance("1h");
  expect(await run.result()).toBe(2);
});

test("a step that outlasts stepPatience is named in a warning, and no longer waited for", async () => {
  const stuck = workflow({ id: "stuck" }, (start) => start.step("work", () => new Promise<null>(() => {})));
  const logger = recordingLogger();
  const engine = await engineWith({
    ...(await embedded.create()),
    workflows: [stuck],
    stepPatience: 20,
    logger,
  });
  const run = await engine.start(stuck);
  await engine.advance("10m");
  expect((await run.summary()).error?.name).toBe("TimeoutError");
  expect(logger.lines.filter(({ level }) => level === "warn")).toMatchObject([
    { nodeId: "work", message: expect.stringContaining("hang()") },
  ]);
});

test("the database is in memory also when dataDir is undefined", async () => {
  const engine = await engineWith({ dataDir: undefined });
  expect(engine.startup.database).toBe("the embedded database in memory");
});
