import { setTimeout as sleep } from "node:timers/promises";
import { type StepContext, workflow } from "millrace";
import { createEngine } from "millrace/server";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { query, skipFor } from "../support/databases.js";
import { eventually, gate, range, recordingLogger } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { findPostgres } from "../support/postgres-cluster.js";
import { startReplicatedCluster } from "../support/replicated-cluster.js";

const STEPS = ["reserve", "charge", "ship"];

/** Servers on one database, whose workflow records each call of a step. */
async function serversOn(databaseUrl: string, count: number, options = {}) {
  const calls = new Map<string, string[]>();
  const record =
    (step: string) =>
    async (_: unknown, { executionId }: StepContext) => {
      calls.set(executionId, [...(calls.get(executionId) ?? []), step]);
      await sleep(5);
    };
  const order = workflow({ id: "order", autoResume: true }, (start) =>
    start.tap("reserve", record("reserve")).tap("charge", record("charge")).tap("ship", record("ship")),
  );
  const engines = await Promise.all(
    range(count).map(() =>
      createEngine({ databaseUrl, workflows: [order], logger: recordingLogger(), ...options }),
    ),
  );
  onTestFinished(async () => void (await Promise.all(engines.map((engine) => engine.close()))));
  return { engines, order, calls };
}

/** Two servers, on each of which four clients start one execution after another. */
async function loadOn(databaseUrl: string) {
  const { engines, order, calls } = await serversOn(databaseUrl, 2);
  const acknowledged: { id: string; server: number; sentAt: number }[] = [];
  const refusals = new Set<string>();
  let isStopped = false;
  const clients = engines.flatMap((engine, server) =>
    range(4).map(async () => {
      while (!isStopped) {
        const sentAt = performance.now();
        await engine.start(order).then(
          ({ id }) => acknowledged.push({ id, server, sentAt }),
          (error) => refusals.add(error.code ?? error.message),
        );
        await sleep(20);
      }
    }),
  );
  onTestFinished(() => {
    isStopped = true;
  });

  return {
    calls,
    acknowledged,

    /** How long it takes from now until each server has taken new executions and all their steps have run. */
    async msUntilWorkGoesOn() {
      const since = performance.now();
      const doneOn = (server: number) =>
        acknowledged.filter(
          (each) => each.server === server && each.sentAt > since && calls.get(each.id)?.includes("ship"),
        );
      await eventually(() => expect(Math.min(doneOn(0).length, doneOn(1).length)).toBeGreaterThan(4));
      return performance.now() - since;
    },

    /** Stops the clients, and returns the statuses once no execution is unfinished. */
    async finish(primaryUrl: string) {
      isStopped = true;
      await Promise.all(clients);
      expect([...refusals].filter((code) => code !== "UNAVAILABLE")).toEqual([]);
      const unfinished =
        "select status from millrace.executions where status <> 'SUCCESS' and continued_as_id is null";
      await eventually(async () => expect(await query(primaryUrl, unfinished)).toEqual([]));
      for (const engine of engines) await eventually(async () => expect(await engine.health()).toBe(true));
      const rows = await query(primaryUrl, "select id, status from millrace.executions");
      return new Map<string, string>(rows.map(({ id, status }) => [id, status]));
    },
  };
}

describe("on a primary with a standby", () => {
  if (!findPostgres()) return skipFor("PostgreSQL's binaries");
  let cluster: Awaited<ReturnType<typeof startReplicatedCluster>>;
  let hasStandby = true;
  beforeAll(async () => {
    // A stopped process loses nothing that it has written, so the disk need not be waited for.
    cluster = await startReplicatedCluster({ fsync: "off", synchronous_commit: "off" });
  });
  afterAll(() => cluster?.remove());

  async function reset({ isSynchronous }: { isSynchronous: boolean }) {
    if (!hasStandby) await cluster.replaceStandby();
    hasStandby = true;
    await cluster.setSynchronous(isSynchronous);
    await query(cluster.primaryUrl(), "drop schema if exists millrace cascade");
  }

  async function crash(manner: "refusing" | "silent") {
    hasStandby = false;
    await cluster.crashPrimary(manner);
  }

  const faults = {
    "a switchover": () => cluster.switchOver(),
    "a crash": () => crash("refusing").then(cluster.failOver),
    "a crash that closes no connection": () => crash("silent").then(cluster.failOver),
  };

  test.for([
    ["a switchover", "oneAddressUrl"],
    ["a switchover", "multiHostUrl"],
    ["a crash that closes no connection", "oneAddressUrl"],
    ...(IS_LONG
      ? ([
          ["a crash", "oneAddressUrl"],
          ["a crash", "multiHostUrl"],
          ["a crash that closes no connection", "multiHostUrl"],
        ] as const)
      : []),
  ] as const)(
    "%s with a %s loses and repeats nothing, and work goes on within 10 s",
    async ([fault, url]) => {
      await reset({ isSynchronous: true });
      const load = await loadOn(cluster[url]());
      await load.msUntilWorkGoesOn();
      await faults[fault]();
      const ms = await load.msUntilWorkGoesOn();
      if (IS_LONG) console.log(`After ${fault} with a ${url}, work went on in ${Math.round(ms)} ms.`);
      expect(ms).toBeLessThan(10_000);
      const statuses = await load.finish(cluster.primaryUrl());
      expect(load.acknowledged.filter(({ id }) => statuses.get(id) !== "SUCCESS")).toEqual([]);
      expect(load.calls).toEqual(new Map([...statuses.keys()].map((id) => [id, STEPS])));
    },
  );

  test("while the synchronous standby is away nothing is acknowledged, even if the wait for it is ended", async () => {
    await reset({ isSynchronous: true });
    const { engines, order, calls } = await serversOn(cluster.oneAddressUrl(), 1, { leaseMs: 1000 });
    const sql = (text: string) => query(cluster.primaryUrl(), text);
    await cluster.stopStandby();
    let isAnswered = false;
    const starting = engines[0]?.start(order).finally(() => {
      isAnswered = true;
    });
    let since = "0";
    const nextWait = () =>
      eventually(async () => {
        const [waiting] = await sql(`
          select pid, extract(epoch from query_start) as began from pg_stat_activity
          where wait_event = 'SyncRep' and query like '%commit_count%' and extract(epoch from query_start) > ${since}`);
        expect(waiting ?? (isAnswered || undefined)).toBeDefined();
        since = waiting?.began ?? since;
        return waiting?.pid ?? null;
      });
    try {
      for (const end of ["pg_cancel_backend", "pg_terminate_backend", "pg_cancel_backend"]) {
        await sql(`select ${end}(${await nextWait()})`);
      }
      await nextWait();
      expect([isAnswered, calls.size]).toEqual([false, 0]);
      const renewed = `select from millrace.servers where extract(epoch from renewed_at) > ${since}`;
      await eventually(async () => expect(await sql(renewed)).toHaveLength(1));
    } finally {
      await cluster.startStandby();
    }
    await (await starting)?.result();
    expect([...calls.values()]).toEqual([STEPS]);
  });

  test("an idempotency key from the time that was lost is never used for another item", async () => {
    await reset({ isSynchronous: false });
    const itemsByKey = new Map<string, Set<number>>();
    const replicated = gate();
    let round = 0;
    const billing = workflow({ id: "billing", autoResume: true }, (start) =>
      start
        .split("each", () => range(20))
        // The second time, the items leave in another order.
        .tap("price", (item) => replicated.opened.then(() => sleep(round ? 0 : (item % 2) * 200)), {
          concurrency: 20,
          ordered: false,
        })
        .tap("charge", (item, { idempotencyKey: key }) =>
          itemsByKey.set(key, (itemsByKey.get(key) ?? new Set()).add(item)),
        ),
    );
    const options = { databaseUrl: cluster.multiHostUrl(), workflows: [billing], logger: recordingLogger() };
    const first = await createEngine(options);
    const { id } = await first.start(billing);
    await eventually(async () =>
      expect((await first.get(billing, id).output("each")).edges).toHaveLength(20),
    );
    await cluster.catchUp();
    await cluster.stopStandby();
    replicated.open();
    await first.get(billing, id).results();
    await first.close();
    await crash("refusing");
    await cluster.startStandby();
    await cluster.failOver();
    round++;
    await query(cluster.primaryUrl(), "update millrace.servers set lease_ms = 1");
    const second = await createEngine(options);
    onTestFinished(() => second.close());
    const resumed = await eventually(async () => {
      const { continuedAsId } = await second.get(billing, id).summary();
      expect(continuedAsId).not.toBeNull();
      return second.get(billing, continuedAsId as string);
    });
    expect(await resumed.results()).toHaveLength(20);
    expect([...itemsByKey.values()].filter((items) => items.size > 1)).toEqual([]);
  });

  test("after a failover to a standby that was behind, all that it has is finished and new work goes on", async () => {
    await reset({ isSynchronous: false });
    const load = await loadOn(cluster.multiHostUrl());
    await load.msUntilWorkGoesOn();
    const replicated = [...load.acknowledged];
    await cluster.catchUp();
    await cluster.stopStandby();
    await load.msUntilWorkGoesOn();
    await crash("refusing");
    await cluster.startStandby();
    await cluster.failOver();
    expect(await load.msUntilWorkGoesOn()).toBeLessThan(10_000);
    const statuses = await load.finish(cluster.primaryUrl());
    expect(replicated.filter(({ id }) => !statuses.has(id))).toEqual([]);
    expect(load.acknowledged.filter(({ id }) => !statuses.has(id))).not.toEqual([]);
  });
});
