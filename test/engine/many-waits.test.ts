import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import fc from "fast-check";
import { merge, type Workflow, workflow } from "millrace";
import type { ExecutionHandle } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { noise } from "../payloads/edits.js";
import { eitherDatabase, query, withPostgres } from "../support/databases.js";
import { collect, engineWith, eventually, range, recordingLogger } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";

const HOUR_MS = 3_600_000;

const parked = (databaseUrl: string) =>
  eventually(async () =>
    expect(await query(databaseUrl, "select from millrace.executions where owner is not null")).toHaveLength(
      0,
    ),
  );

const outputOf = async (run: ExecutionHandle, nodeId: string) =>
  (await collect(run.messages(nodeId))).map(({ payload }) => payload);

/** A way to the database that counts what the database sends. */
async function meteredLink(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const address = { host: url.hostname, port: Number(url.port) };
  const link = { databaseUrl, bytes: 0 };
  const proxy = createServer((client) => {
    const database = connect(address).on("data", (chunk) => {
      link.bytes += chunk.length;
    });
    for (const socket of [client, database]) socket.on("error", () => {});
    client.pipe(database).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  url.host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return Object.assign(link, { databaseUrl: url.href });
}

withPostgres((database) => {
  /** The bytes that the engine reads to wake the parked execution for one answer. */
  async function bytesToAnswer(built: Workflow, answers: number) {
    const { databaseUrl } = await database.create();
    const link = await meteredLink(databaseUrl);
    const engine = await engineWith({ workflows: [built], databaseUrl: link.databaseUrl, parkAfterMs: 0 });
    const { id } = await engine.operations.start({ workflowId: "many" });
    const costs: number[] = [];
    for (const answer of range(answers)) {
      await engine.settle();
      await parked(databaseUrl);
      const [{ id: waitId } = { id: "" }] = await query(
        databaseUrl,
        `select id from millrace.waits where open order by ${answer % 2 ? "md5(id::text)" : "id"} limit 1`,
      );
      const before = link.bytes;
      await engine.operations.signal({ executionId: id, name: "go", waitId });
      await engine.settle();
      costs.push(link.bytes - before);
    }
    expect(await engine.operations.countOutput({ executionId: id, nodeId: "wait" })).toBe(answers);
    return Math.max(...costs);
  }

  test("answering one of 10,000 open waits reads little of the others", async () => {
    const built = workflow({ id: "many", signals: { go: null } }, (start) =>
      start
        .split("each", () => range(10_000).map(() => noise(200)))
        .waitForSignal("wait", "go", { ordered: false }),
    );
    expect(await bytesToAnswer(built, 12)).toBeLessThan(600_000);
  });

  test("waking does not read all that went past a message that is still paused", async () => {
    const built = workflow({ id: "many", signals: { go: null } }, (start) =>
      merge(
        start.waitForSignal("wait", "go"),
        start
          .split("each", () => range(10_000))
          .step("send", (n) => (n === 0 ? Promise.reject(new Error("Full")) : noise(200)), {
            concurrency: 64,
            ordered: false,
            retry: { maxAttempts: 2, backoff: "1h" },
          }),
      ),
    );
    expect(await bytesToAnswer(built, 1)).toBeLessThan(600_000);
  });
});

eitherDatabase((database) => {
  const command = fc.oneof(
    { weight: 6, arbitrary: fc.record({ answer: fc.array(fc.nat(), { minLength: 1, maxLength: 12 }) }) },
    { weight: 2, arbitrary: fc.record({ oldest: fc.integer({ min: 1, max: 70 }) }) },
    { weight: 1, arbitrary: fc.record({ reject: fc.nat() }) },
  );
  const cases = fc.record({
    count: fc.integer({ min: 140, max: 400 }),
    ordered: fc.boolean(),
    commands: fc.array(command, { minLength: 5, maxLength: 10 }),
  });
  const samples = fc.sample(cases, { seed: 24, numRuns: IS_LONG ? 40 : 4 });

  test.for(samples)(
    "random answers, retries and time-outs of $count waits lose nothing (ordered: $ordered)",
    async ({ count, ordered, commands }) => {
      // The second half comes an hour later, and on another link.
      const built = workflow({ id: "many", signals: { go: null } }, (start) => {
        const wait = merge(
          start.split("early", () => range(count)),
          start.sleep("later", "1h").split("late", () => range(count).map((n) => count + n)),
        ).waitForSignal("wait", "go", { ordered, concurrency: 2 * count, timeout: "5h" });
        return merge(wait, wait.timedOut).map("out", (n) => n);
      });
      const options = { ...(await database.create()), workflows: [built], parkAfterMs: 0 };
      const engine = await engineWith({ ...options, logger: recordingLogger() });
      const { operations } = engine;
      let run: ExecutionHandle = await engine.start(built);
      await engine.advance(HOUR_MS);
      const open = range(2 * count);
      const answered: number[] = [];
      const expected = () => (ordered ? range(Math.min(2 * count, ...open)) : answered);
      const waitIds = async () => {
        const waits = await run.waits();
        const held = await Promise.all(waits.map((wait) => operations.heldMessage(wait)));
        return new Map(waits.map(({ id }, index) => [held[index]?.payload, id]));
      };
      const release = async (n: number, target: object) => {
        await run.signal("go", target);
        answered.push(...open.splice(open.indexOf(n), 1));
      };
      let ids = await waitIds();
      for (const each of commands) {
        if ("answer" in each) {
          for (const n of new Set(each.answer.flatMap((pick) => open[pick % open.length] ?? [])))
            await release(n, { waitId: ids.get(n) });
        } else if ("oldest" in each) {
          const byAge = open.toSorted((a, b) => (String(ids.get(a)) < String(ids.get(b)) ? -1 : 1));
          for (const n of byAge.slice(0, Math.min(each.oldest, open.length - 1)))
            await release(n, { idempotencyKey: String(n) });
        } else {
          await run.signal("go", { waitId: ids.get(open[each.reject % open.length]), decision: "reject" });
          await run.awaitEnd();
          run = await run.retryNode("wait");
          await engine.settle();
          ids = await waitIds();
        }
        await engine.settle();
        expect((await outputOf(run, "out")).toSorted()).toEqual(expected().toSorted());
        expect(await run.waits()).toHaveLength(open.length);
      }
      await engine.advance(4.5 * HOUR_MS);
      const left = [...(await waitIds()).keys()];
      expect(left).toEqual(expect.arrayContaining(open.filter((n) => n >= count)));
      expect(left.length).toBeLessThanOrEqual(count + commands.length);
      await engine.advance(HOUR_MS);
      const results = (await run.results()) as number[];
      expect(ordered ? results : results.toSorted((a, b) => a - b)).toEqual(range(2 * count));
    },
  );

  test.for([5, 300])("one retry asks again at all %d waits that had timed out", async (count) => {
    const built = workflow({ id: "many", signals: { go: null } }, (start) =>
      start
        .split("each", () => range(count))
        .waitForSignal("wait", "go", { concurrency: count, timeout: "1d" }),
    );
    const options = { ...(await database.create()), workflows: [built], parkAfterMs: 0 };
    const engine = await engineWith({ ...options, logger: recordingLogger() });
    const run = await engine.start(built);
    await engine.advance("25h");
    const retried = await run.retryNode("wait");
    await engine.advance("23h");
    expect([await retried.status(), (await retried.waits()).length]).toEqual(["WAITING", count]);
    await engine.advance("2h");
    expect((await retried.summary()).error?.name).toBe("SignalTimeoutError");
  });
});
