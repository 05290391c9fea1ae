import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { sql } from "drizzle-orm";
import { createClient } from "millrace/client";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type Database, statement } from "../../server/store/database.js";
import { isDiskFull } from "../../server/store/database-error.js";
import { EmbeddedClient } from "../../server/store/embedded-client.js";
import { Instance } from "../../server/store/embedded-instance.js";
import { openDatabase } from "../../server/store/open.js";
import { expectRefusal, workflowFile } from "../cli/sources.js";
import { createProject, databaseFlags, MILLRACE, runCli, startServer } from "../support/cli.js";
import { embedded, scratchPath } from "../support/databases.js";
import { eventually, range, reaches } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { mountSmallDisk } from "../support/small-disk.js";

const MB = 1024 * 1024;

const run = (db: Database, text: string) => statement<object, Record<string, unknown>>(sql.raw(text))(db, {});
const ask = async (db: Database, expression: string) => (await run(db, `select ${expression} as it`))[0]?.it;

/** Adds journal rows whose entries do not compress. Those over 2 kB go to the TOAST table. */
const addJournalRows = (db: Database, count: number, bytes: number) =>
  run(
    db,
    `insert into millrace.journal (execution_id, position, node, head, entries)
     select gen_random_uuid(), 1, 0, '', '${randomBytes(bytes / 2).toString("hex")}' from generate_series(1, ${count})`,
  );

/** Opens a database whose housekeeping runs only when `keepHouse` is called. That returns the statements it ran. */
async function openWithManualHousekeeping(location: { dataDir?: string }) {
  const intervals = vi.spyOn(globalThis, "setInterval");
  const database = await openDatabase(location);
  const [check] = intervals.mock.lastCall ?? [];
  clearInterval(intervals.mock.results.at(-1)?.value);
  intervals.mockRestore();
  onTestFinished(() => (isOpen ? close() : undefined));
  let isOpen = true;
  const close = () => {
    isOpen = false;
    return database.close();
  };
  const keepHouse = async () => {
    const queries = vi.spyOn(EmbeddedClient.prototype, "query");
    await check?.();
    const texts = queries.mock.calls.map(([text]) => text);
    queries.mockRestore();
    return texts;
  };
  return { db: database.db, keepHouse, close };
}

describe("housekeeping", () => {
  test("reuses the space of deleted rows and of the log, and does nothing while nothing is written", async () => {
    const { db, keepHouse } = await openWithManualHousekeeping(await embedded.create());
    const sizes: number[] = [];
    for (const _ of range(IS_LONG ? 60 : 8)) {
      await run(db, "delete from millrace.journal");
      await keepHouse();
      await addJournalRows(db, 2000, 1000);
      await addJournalRows(db, 100, 100_000);
      await keepHouse();
      sizes.push(Number(await ask(db, "pg_total_relation_size('millrace.journal')")));
    }
    expect(Math.max(...sizes)).toBeLessThan(1.2 * (sizes[0] ?? 0));
    expect(await ask(db, "(select sum(size)::int from pg_ls_waldir())")).toBeLessThanOrEqual(80 * MB);

    await keepHouse();
    await keepHouse();
    expect(await keepHouse()).toEqual([expect.stringContaining("pg_current_wal_insert_lsn")]);
  });

  test("freezes a table, and analyzes it only if it has grown", async () => {
    const { db, keepHouse } = await openWithManualHousekeeping(await embedded.create());
    await addJournalRows(db, 11_000, 10);
    await keepHouse();
    expect(await ask(db, "(select relallfrozen > 0 from pg_class where relname = 'journal')")).toBe(true);
    expect(await ask(db, "exists (select from pg_stats where tablename = 'journal')")).toBe(true);

    await run(db, "delete from millrace.journal");
    const statements = (await keepHouse()).join("\n");
    expect(statements).toMatch(/^vacuum .* millrace.journal$/m);
    expect(statements).not.toMatch(/^analyze/m);
  });

  test("vacuums a table whose counts of dead rows were lost", async () => {
    const { db, keepHouse } = await openWithManualHousekeeping(await embedded.create());
    await addJournalRows(db, 100, 100_000);
    await run(db, "delete from millrace.journal");
    await ask(db, "pg_stat_force_next_flush()");
    await ask(db, "pg_stat_reset()");
    await addJournalRows(db, 1, 100_000);
    await keepHouse();
    await addJournalRows(db, 100, 100_000);
    expect(await ask(db, "pg_total_relation_size('millrace.journal')::int")).toBeLessThan(15 * MB);
  });

  test("keeps every row while transaction ids go past 2^32, and advances the multixact ids", async () => {
    const location = await embedded.create();
    const starts = vi.spyOn(Instance, "start");
    const { db, keepHouse, close } = await openWithManualHousekeeping(location);
    const [{ Module }] = await Promise.all(starts.mock.results.map(({ value }) => value));
    starts.mockRestore();
    // No statement sets the next transaction id. It follows two 32-bit fields in this structure.
    const memory = () => new DataView(Module.HEAPU8.buffer);
    const nextIdAt = memory().getUint32(Module._TransamVariables, true) + 8;

    for (const round of range(5)) {
      await addJournalRows(db, 1, 10_000);
      // A row that a transaction locks and its subtransaction updates gets a multixact id.
      await db.transaction(async (tx) => {
        await run(tx, "select from millrace.journal for share");
        await tx.transaction((inner) => run(inner, "update millrace.journal set head = head"));
      });
      // The id must be the first of a page of the commit log, since PostgreSQL adds the page only then.
      const nextId = BigInt(round + 1) * (2n ** 30n - 2n ** 15n);
      memory().setBigUint64(nextIdAt, nextId, true);
      expect(await ask(db, "pg_current_xact_id()::text")).toBe(String(nextId));
      await keepHouse();
      const oldest = `(select max(age(datfrozenxid)) as ids, max(mxid_age(datminmxid)) as multixacts from pg_database)`;
      expect(await run(db, oldest)).toEqual([{ ids: expect.toSatisfy((age) => age < 100), multixacts: 0 }]);
    }
    expect(await ask(db, "(select min(datminmxid::text::int) from pg_database)")).toBeGreaterThan(5);
    await close();

    const reopened = await openWithManualHousekeeping(location);
    await addJournalRows(reopened.db, 1, 10_000);
    expect(await ask(reopened.db, "(select sum(length(entries))::int from millrace.journal)")).toBe(60_000);
  });
});

function smallDisk(skip: (reason: string) => never) {
  const folder = scratchPath();
  fs.mkdirSync(folder);
  const disk = mountSmallDisk(folder, 200 * MB) ?? skip("needs the right to mount a tmpfs");
  onTestFinished(disk.unmount);
  return { ...disk, dataDir: path.join(folder, "data") };
}

const openFilesIn = (folder: string) =>
  fs.readdirSync("/proc/self/fd").filter((descriptor) => {
    const link = `/proc/self/fd/${descriptor}`;
    return fs.existsSync(link) && fs.readlinkSync(link).startsWith(folder);
  });

describe("a full disk", () => {
  test("fails statements until space is freed, and leaves the process and the committed rows alone", async ({
    skip,
  }) => {
    const { dataDir, leave, free } = smallDisk(skip);
    fs.cpSync((await embedded.create()).dataDir ?? "", dataDir, { recursive: true });
    const { db, close } = await openWithManualHousekeeping({ dataDir });
    const countRows = (on: Database) => ask(on, "(select count(*)::int from millrace.journal)");
    const failure = (work: Promise<unknown>) => work.then(() => undefined).catch((error) => error);
    let committed = 0;
    const fill = async () => {
      for (; ; committed++) {
        const error = await failure(db.transaction((tx) => addJournalRows(tx, 1, MB)));
        if (error) return error;
      }
    };

    // With no room for a table to grow, only that statement fails.
    leave(0);
    expect(await fill()).toSatisfy(isDiskFull);
    expect(await countRows(db)).toBe(committed);

    // With room for the table but not for the next file of the log, PostgreSQL crashes.
    leave(20 * MB);
    expect(await fill()).toSatisfy(isDiskFull);
    expect(await failure(countRows(db))).toSatisfy(isDiskFull);
    expect(openFilesIn(path.join(dataDir, "pgdata"))).toEqual([]);

    free();
    expect(await countRows(db)).toBe(committed);
    await addJournalRows(db, 1, MB);
    leave(0);
    await close();
    expect(openFilesIn(dataDir)).toEqual([]);

    expect(await countRows((await openWithManualHousekeeping({ dataDir })).db)).toBe(committed + 1);
    expect(process.exitCode).toBeUndefined();
  });

  test.runIf(IS_LONG).for([1, 20, 30])(
    "says so if %i MB are left for a new database",
    async (left, { skip }) => {
      const { dataDir, leave, free } = smallDisk(skip);
      leave(left * MB);
      await expect(openDatabase({ dataDir })).rejects.toThrow(/Free some space/);
      free();
      await (await openDatabase({ dataDir })).close();
    },
  );

  // A limit on file size needs no privileges, and fails the writes to the log as a full disk does.
  const testWithLimit = test.skipIf(spawnSync("prlimit", ["--version"]).status !== 0);

  testWithLimit("is named by a server that cannot start", async () => {
    const flags = ["--port", "0", ...databaseFlags(await embedded.create())];
    const outcome = await runCli(["serve", ...flags], { command: ["prlimit", "--fsize=0", ...MILLRACE] });
    expectRefusal(outcome, /No space left on device.*Free some space/);
  });

  testWithLimit("makes a server unhealthy and holds its executions, which go on afterwards", async () => {
    const cwd = createProject({ "w/echo.ts": workflowFile("echo", '.step("echo", (input) => input)') });
    const flags = ["w", "--grace", "1s", ...databaseFlags(await embedded.create())];
    const server = await startServer(flags, { cwd });
    const clientOf = ({ url }: { url: string }) => createClient({ url: `${url}/graphql`, retryForMs: 0 });
    const client = clientOf(server);
    const limitFiles = (size: string) =>
      execFileSync("prlimit", ["--pid", String(server.child.pid), `--fsize=${size}:`]);
    const healthIs = (status: number) =>
      eventually(async () => expect((await fetch(`${server.url}/health`)).status).toBe(status));
    const before = await client.start("echo", "before");
    await reaches(before, "SUCCESS");

    limitFiles("0");
    const startOnce = () => client.start("echo", "during", { idempotencyKey: "during" });
    for (const _ of ["being written", "refused"])
      await expect(startOnce()).rejects.toThrow(/No space left on device.*Free some space/);
    await server.waitFor(/No space left on device/);
    await healthIs(503);
    await expect(before.status()).rejects.toThrow(/No space left on device.*Free some space/);

    limitFiles("unlimited");
    await healthIs(200);
    const during = await startOnce();
    expect(await during.result()).toBe("during");
    expect(await before.result()).toBe("before");

    // A stop waits 10 seconds for its last commits.
    if (!IS_LONG) return expect((await server.stop()).code).toBe(0);
    limitFiles("0");
    client.start("echo", "never").catch(() => {});
    await healthIs(503);
    expect((await server.stop()).code).toBe(0);
    const next = clientOf(await startServer(flags, { cwd }));
    expect(await next.get(during.id).result()).toBe("during");
  });
});
