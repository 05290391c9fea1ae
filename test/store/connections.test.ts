import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Worker } from "node:worker_threads";
import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import postgres from "postgres";
import { expect, onTestFinished, test } from "vitest";
import { commit, noWrites } from "../../server/store/commit.js";
import { openDatabase } from "../../server/store/open.js";
import { hasExited, listServers, registerServer, THIS_HOST } from "../../server/store/servers.js";
import { query, setDefaults, withPostgres } from "../support/databases.js";
import { engineWith, eventually, range, reaches, recordingLogger } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { startAddress } from "../support/network-address.js";
import { QUERY_SETTINGS } from "../support/postgres-cluster.js";

const plain = workflow({ id: "plain" }, (start) => start.step("one", () => 1));

test.runIf(process.platform === "linux")(
  "a server on another machine with this host name does not count as exited",
  () => {
    const bootId = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    const pid = 2 ** 30;
    expect(hasExited({ host: THIS_HOST, pid })).toBe(true);
    expect(hasExited({ host: THIS_HOST.replace(bootId, randomUUID()), pid })).toBe(false);
  },
);

withPostgres((database) => {
  async function engineOn(databaseUrl: string, options = {}) {
    const logger = recordingLogger();
    const engine = await createEngine({ databaseUrl, workflows: [plain], logger, ...options });
    onTestFinished(() => engine.close());
    return { engine, logged: () => logger.lines.map(({ message }) => message).join("\n") };
  }

  async function opened(databaseUrl: string) {
    const connection = await openDatabase({ databaseUrl });
    onTestFinished(() => connection.close());
    return connection;
  }

  async function withLease(databaseUrl: string) {
    const { db, commitDb } = await opened(databaseUrl);
    const serverId = randomUUID();
    await registerServer(db, { id: serverId, host: "here", pid: 1, leaseMs: 60_000 });
    return { db, commitDb, serverId };
  }

  /** A connection on which the test can keep a transaction open. */
  function session(databaseUrl: string) {
    const sql = postgres(databaseUrl, { max: 1, connection: QUERY_SETTINGS });
    onTestFinished(() => sql.end({ timeout: 0 }));
    return sql;
  }

  async function behindAddress() {
    const { databaseUrl } = await database.create();
    const url = new URL(databaseUrl);
    const port = Number(url.port || 5432);
    const address = await startAddress(port, url.hostname);
    onTestFinished(address.close);
    url.host = `127.0.0.1:${address.port}`;
    const silenceOpenConnections = () => {
      address.goSilent();
      address.pointTo(port);
    };
    return { databaseUrl, url: url.href, address, silenceOpenConnections };
  }

  test("a server works with five connections, even if its readers take them first", async () => {
    const { databaseUrl } = await database.create();
    const url = new URL(databaseUrl);
    const role = url.pathname.slice(1);
    await query(
      databaseUrl,
      `create role ${role} login password 'few' connection limit 5; grant create on database ${role} to ${role}`,
    );
    onTestFinished(async () => void (await query(databaseUrl, `drop owned by ${role}; drop role ${role}`)));
    const { engine } = await engineOn(Object.assign(url, { username: role, password: "few" }).href);
    await Promise.all(range(30).map(() => engine.operations.countExecutions({})));
    const results = await Promise.all(range(30).map(async () => (await engine.start(plain)).result()));
    expect(results).toEqual(range(30).map(() => 1));
  });

  test("a read-only database is refused, with advice", async () => {
    const { databaseUrl } = await database.create();
    await setDefaults(databaseUrl, { default_transaction_read_only: "on" });
    await expect(createEngine({ databaseUrl })).rejects.toThrow(
      /it is read-only. Give the primary's address/,
    );
  });

  test("a server replaces connections that have become read-only", async () => {
    const { databaseUrl } = await database.create();
    const { engine } = await engineOn(databaseUrl);
    await (await engine.start(plain)).result();
    await query(
      databaseUrl,
      `create table demoted as select pid from pg_stat_activity;
       create function refuse() returns trigger language plpgsql as $$ begin
         if pg_backend_pid() in (select pid from demoted) then raise read_only_sql_transaction; end if;
         return null; end $$;
       create trigger refuse after insert on millrace.journal execute function refuse()`,
    );
    expect(await (await engine.start(plain)).result()).toBe(1);
  });

  test("a lease is renewed although its thread cannot connect, and the log says why it cannot", async () => {
    const { databaseUrl } = await database.create();
    const name = new URL(databaseUrl).pathname.slice(1);
    const { logged } = await engineOn(databaseUrl, { leaseMs: 1000 });
    const sql = session(databaseUrl);
    const thread = sql`select pid from pg_stat_activity
      where datname = ${name} and pid <> pg_backend_pid() and query like '%pg_terminate_backend%'`;
    const [{ pid } = {}] = await eventually(async () => {
      const rows = await sql`${thread}`;
      expect(rows).toHaveLength(1);
      return rows;
    });
    await query(new URL("postgres", databaseUrl).href, `alter database ${name} allow_connections false`);
    await sql`select pg_terminate_backend(${pid}, 10000)`;
    await eventually(() => expect(logged()).toMatch(/lease.*not currently accepting connections/));
    await sql`update millrace.servers set renewed_at = '2000-01-01'`;
    await eventually(async () =>
      expect(await sql`select from millrace.servers where renewed_at > '2001-01-01'`).toHaveLength(1),
    );
  });

  test("a lease is renewed although its thread has ended", async () => {
    const { databaseUrl } = await database.create();
    const thread = new Promise<Worker>((resolve) => process.once("worker", resolve));
    await engineOn(databaseUrl, { leaseMs: 1000 });
    await (await thread).terminate();
    await query(databaseUrl, "update millrace.servers set renewed_at = '2000-01-01'");
    const renewed = "select from millrace.servers where renewed_at > '2001-01-01'";
    await eventually(async () => expect(await query(databaseUrl, renewed)).toHaveLength(1));
  });

  test("a commit renews the lease", async () => {
    const { databaseUrl } = await database.create();
    const { db, commitDb, serverId } = await withLease(databaseUrl);
    await query(databaseUrl, "update millrace.servers set renewed_at = '2000-01-01'");
    expect(await listServers(db)).toMatchObject([{ isAlive: false }]);
    await commit(commitDb, { serverId, number: 1, writes: noWrites() });
    expect(await listServers(db)).toMatchObject([{ isAlive: true }]);
  });

  test("an old snapshot elsewhere does not make a commit read more and more pages", async () => {
    const { databaseUrl } = await database.create();
    const { db, serverId } = await withLease(databaseUrl);
    await session(databaseUrl).unsafe("begin isolation level repeatable read; select 1");
    const fetched = `select sum(pg_stat_get_xact_blocks_fetched(oid))::int as pages from pg_class
      where relnamespace = 'millrace'::regnamespace`;
    // One transaction, so that the commits wait for no disk and the statistics are exact.
    const pages = await db.transaction(async (tx) => {
      const pagesSoFar = async () => ((await tx.execute(fetched)) as { pages: number }[])[0]?.pages ?? 0;
      const send = (number: number) => commit(tx, { serverId, number, writes: noWrites() });
      expect(await Promise.all(range(2000).map((index) => send(index + 1)))).not.toContain(undefined);
      const before = await pagesSoFar();
      await send(2001);
      return (await pagesSoFar()) - before;
    });
    expect(pages).toBeLessThan(12);
  });

  test("a commit that waits for a lock holds none on what it will claim", async () => {
    const { databaseUrl } = await database.create();
    const waiting = workflow({ id: "waiting", signals: { go: null } }, (start) =>
      start.waitForSignal("wait", "go"),
    );
    const engine = await engineWith({ databaseUrl, workflows: [waiting], parkAfterMs: 0 });
    const [parent, child] = [await engine.start(waiting), await engine.start(waiting)];
    for (const run of [parent, child]) await reaches(run, "WAITING");
    await engine.close();
    const { commitDb, serverId } = await withLease(databaseUrl);
    const cancel = session(databaseUrl);
    await cancel`begin`;
    const [locked] =
      await cancel`select definition_id from millrace.executions where id = ${parent.id} for update`;
    const parked = {
      error: null,
      endedAt: null,
      needsCleanup: false,
      owner: null,
      wakeAt: null,
      wakeNow: false,
      pendingBytes: 0,
      continuedAsId: null,
      undoId: null,
    };
    const room = { fitsBytes: 1e6, freeBytes: 1e6, smallBytes: 1e6 };
    const committing = commit(commitDb, {
      serverId,
      number: 1,
      writes: { ...noWrites(), states: [{ ...parked, id: parent.id, status: "WAITING", inboxCount: 0 }] },
      claim: { ...room, ids: [child.id], limit: 0, definitionIds: [locked?.definition_id], now: 0 },
    });
    const blocked =
      "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    await eventually(async () => expect(await query(databaseUrl, blocked)).toHaveLength(1));
    const free = await cancel`select from millrace.executions where id = ${child.id} for update skip locked`;
    await cancel`commit`;
    expect([free.length, await committing]).toMatchObject([1, { claimed: [[child.id, expect.any(Number)]] }]);
  });

  test.for(IS_LONG ? ["failed", "went silent"] : ["failed"])(
    "a LISTEN that %s is opened again",
    async (fault) => {
      const { databaseUrl, url, silenceOpenConnections } = await behindAddress();
      const name = new URL(databaseUrl).pathname.slice(1);
      const allow = (connections: boolean) =>
        query(
          new URL("postgres", databaseUrl).href,
          `alter database ${name} allow_connections ${connections}`,
        );
      const connection = await opened(url);
      const heard = new Set<string>();
      const hears = (text: string) =>
        eventually(async () => {
          await query(databaseUrl, `notify millrace, '${text}'`);
          expect(heard).toContain(text);
        });
      if (fault === "failed") await allow(false);
      connection.listen((text) => heard.add(text));
      if (fault === "failed") {
        await expect(query(url, "select")).rejects.toThrow(/not currently accepting/);
        await allow(true);
      } else {
        await hears("before");
        silenceOpenConnections();
      }
      await hears("after");
    },
  );

  test.runIf(IS_LONG)(
    "a commit that takes over a minute to send is applied",
    { timeout: 180_000 },
    async () => {
      const { url, address } = await behindAddress();
      const large = workflow({ id: "large" }, (start) =>
        start.step("fill", () => "x".repeat(7e6)).step("one", () => 1),
      );
      const { engine } = await engineOn(url, { workflows: [large] });
      address.slowTo(100_000);
      expect(await (await engine.start(large)).result()).toBe(1);
      expect(await engine.metrics()).toMatch(/^millrace_checkpoint_errors_total 0$/m);
    },
  );

  test.runIf(IS_LONG)(
    "connections that the network no longer carries are replaced",
    { timeout: 120_000 },
    async () => {
      const { url, silenceOpenConnections } = await behindAddress();
      const { engine } = await engineOn(url);
      await (await engine.start(plain)).result();
      silenceOpenConnections();
      expect(await (await engine.start(plain)).result()).toBe(1);
    },
  );
});
