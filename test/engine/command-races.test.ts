import { type Workflow, workflow } from "millrace";
import postgres from "postgres";
import { expect, test } from "vitest";
import { query, withPostgres } from "../support/databases.js";
import { engineWith, eventually, range, refusal } from "../support/engines.js";

const BLOCKED =
  "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";

withPostgres((database) => {
  async function twoServers(built: Workflow) {
    const { databaseUrl } = await database.create();
    const options = { databaseUrl, workflows: [built] };
    const worker = await engineWith(options);
    const servers = await Promise.all(range(2).map(() => engineWith({ ...options, worker: false })));

    /**
     * Has both servers send a command while no execution can be written. Each gets as far as its first write or a
     * lock that the other holds, and only then may they go on, so they always overlap.
     */
    async function race<Result>(command: (server: typeof worker) => Promise<Result>) {
      for (const engine of [worker, ...servers]) await engine.settle();
      const sql = postgres(databaseUrl, { max: 1 });
      try {
        await sql.unsafe("begin; lock table millrace.executions in share mode");
        const outcomes = Promise.allSettled(servers.map(command));
        await eventually(async () => expect(await query(databaseUrl, BLOCKED)).toHaveLength(2));
        await sql.unsafe("commit");
        const settled = await outcomes;
        return {
          accepted: settled.flatMap((each) => (each.status === "fulfilled" ? [each.value] : [])),
          refused: settled.flatMap((each) => (each.status === "rejected" ? [each.reason] : [])),
        };
      } finally {
        await sql.end();
      }
    }

    return { worker, race };
  }

  test("of two servers' retries of one execution, one is refused and the step runs once more", async () => {
    let calls = 0;
    const flaky = workflow({ id: "flaky" }, (start) =>
      start.step("charge", () => {
        if (++calls === 1) throw new Error("Declined");
        return calls;
      }),
    );
    const { worker, race } = await twoServers(flaky);
    const { id } = await (await worker.start(flaky)).awaitEnd();
    const { accepted, refused } = await race((server) => server.get(flaky, id).retryNode("charge"));
    expect(refused).toEqual([refusal("ALREADY_RETRIED", accepted[0]?.id)]);
    await worker.settle();
    expect([await worker.get(flaky, id).result(), calls]).toEqual([2, 2]);
  });

  test("of two servers' starts for the last slot, one is queued", async () => {
    const single = workflow({ id: "single", concurrency: { limit: 1 } }, (start) =>
      start.sleep("work", "1h"),
    );
    const { worker, race } = await twoServers(single);
    const { accepted } = await race((server) => server.start(single));
    await worker.settle();
    const statuses = await Promise.all(accepted.map((run) => run.status()));
    expect(statuses.sort()).toEqual(["QUEUED", "WAITING"]);
  });

  test.each([
    ["no limit", undefined],
    ["a limit that refuses a second execution", { limit: 1 }],
  ])("two servers' starts with one idempotency key make one execution, with %s", async (_, concurrency) => {
    const once = workflow({ id: "once", concurrency }, (start) => start.sleep("work", "1h"));
    const { worker, race } = await twoServers(once);
    await worker.operations.setLimits({ onLimit: "REJECT" });
    const { accepted, refused } = await race((server) => server.start(once, {}, { idempotencyKey: "order" }));
    expect(refused).toEqual([]);
    expect(accepted[0]?.id).toBe(accepted[1]?.id);
    expect(await worker.operations.countExecutions({})).toBe(1);
  });
});
