import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { merge, workflow } from "millrace";
import { hang } from "millrace/testing";
import postgres from "postgres";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../server/store/open.js";
import * as schema from "../../server/store/schema.js";
import { THIS_HOST } from "../../server/store/servers.js";
import { query, withPostgres } from "../support/databases.js";
import { engineWith, eventually, reaches } from "../support/engines.js";
import { filesOf, PRESENT_FORMAT } from "./fixtures/files.js";

const migrate = async (databaseUrl: string) => (await openDatabase({ databaseUrl })).close();

const formatOf = async (url: string) =>
  (await query(url, "select max(number) from millrace.migrations"))[0]?.max;

/** Every column, index and constraint, as PostgreSQL's catalog describes it. */
async function catalogOf(url: string) {
  const rows = await query(
    url,
    `with tables as (
       select oid, relname from pg_class
       where relnamespace = 'millrace'::regnamespace and relkind = 'r' and relname <> 'migrations')
     select concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
                      pg_get_expr(adbin, adrelid)) as line
     from tables join pg_attribute on attrelid = tables.oid and attnum > 0 and not attisdropped
     left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
     union all select pg_get_indexdef(indexrelid) from tables join pg_index on indrelid = tables.oid
     union all select concat_ws(' ', relname, conname, pg_get_constraintdef(c.oid))
     from tables join pg_constraint c on conrelid = tables.oid and contype <> 'n'
     order by 1`,
  );
  return rows.map(({ line }) => line);
}

async function contentsOf(url: string) {
  const tables = await query(url, "select tablename from pg_tables where schemaname = 'millrace' order by 1");
  const rowsOf = (table: string) => query(url, `select t::text from millrace.${table} t order by 1`);
  return Promise.all(tables.map(({ tablename }) => rowsOf(tablename)));
}

/** Starts a Node.js process that is killed when the test ends, if not before. */
function startProcess(script: string) {
  const flags = ["--conditions=millrace-source", "--import", "tsx", "--input-type=module"];
  const child = spawn(process.execPath, [...flags, "-e", script], { stdio: "inherit" });
  const exited = once(child, "exit");
  async function kill() {
    child.kill("SIGKILL");
    await exited;
  }
  onTestFinished(kill);
  return { pid: child.pid, kill };
}

/** Checks each `root_id` against a walk up the parents, and returns the children. */
async function checkRoots(url: string) {
  const rows = await query(url, "select id, parent_id, first_id, root_id, depth from millrace.executions");
  const byId = new Map(rows.map((row) => [row.id, row]));
  function topOf(id: string): string {
    const row = byId.get(id);
    return row?.parent_id ? topOf(row.parent_id) : (row?.first_id ?? id);
  }
  for (const row of rows) expect(row.root_id, row.id).toBe(row.parent_id && topOf(row.parent_id));
  return rows.filter((row) => row.parent_id);
}

withPostgres((database) => {
  async function format1() {
    const { databaseUrl } = await database.create();
    await query(databaseUrl, readFileSync(filesOf(1).PostgreSQL.data, "utf8"));
    return databaseUrl;
  }

  /** Adds a format 1 row, by default one that has succeeded. Values are SQL. */
  async function addExecution(url: string, columns: Record<string, string | number> = {}) {
    const id = randomUUID();
    const row = {
      id: `'${id}'`,
      definition_id: 1,
      namespace: "'default'",
      workflow_id: "'added'",
      version: "'1'",
      status: "'SUCCESS'",
      priority: 0,
      input: "'{}'",
      created_at: 1000,
      ended_at: 2000,
      inherited: 0,
      ...columns,
    };
    await query(url, `insert into millrace.executions (${Object.keys(row)}) values (${Object.values(row)})`);
    return id;
  }

  test("a migrated database has the columns, indexes and constraints that the schema declares", async () => {
    const { generateDrizzleJson, generateMigration } = createRequire(import.meta.url)("drizzle-kit/api");
    const statements = await generateMigration(
      generateDrizzleJson({}),
      generateDrizzleJson(schema, undefined, undefined, "snake_case"),
    );
    const { databaseUrl: declared } = await database.create();
    await query(declared, ["create schema millrace", ...statements].join(";\n"));
    const migrated = await format1();
    await migrate(migrated);
    const expected = await catalogOf(declared);
    expect(expected).toContainEqual(expect.stringContaining("executions_root CHECK"));
    expect(await catalogOf(migrated)).toEqual(expected);
  });

  test("the migration gives every descendant the first execution of its topmost ancestor", async () => {
    const url = await format1();
    const below = (id: string, depth: number) => addExecution(url, { parent_id: `'${id}'`, depth });
    const stored = await query(url, "select id from millrace.executions where parent_id is not null");
    expect(stored.length).toBeGreaterThan(10);
    for (const { id } of stored) await below(id, 2);
    const first = await addExecution(url);
    const retry = await addExecution(url, { origin_id: `'${first}'`, first_id: `'${first}'` });
    const underRetry = await below(await below(await below(retry, 1), 2), 3);
    const deleted = randomUUID();
    const underDeleted = await below(await below(deleted, 1), 2);
    await migrate(url);
    const roots = new Map((await checkRoots(url)).map((row) => [row.id, row.root_id]));
    expect([roots.get(underRetry), roots.get(underDeleted)]).toEqual([first, deleted]);
  });

  test("new children and their retries get the same root, also under a retried parent", async () => {
    const { databaseUrl } = await database.create();
    let isBroken = true;
    const leaf = workflow({ id: "leaf" }, (start) =>
      start.step("work", () => {
        if (isBroken) throw new Error("broken");
        return 1;
      }),
    );
    const middle = workflow({ id: "middle" }, (start) => start.subWorkflow("child", leaf));
    const top = workflow({ id: "top" }, (start) => start.subWorkflow("child", middle));
    const engine = await engineWith({ databaseUrl, workflows: [top] });
    const run = await engine.start(top);
    await reaches(run, "FAILURE");
    isBroken = false;
    await reaches(await run.retryNode("child"), "SUCCESS");
    const children = await checkRoots(databaseUrl);
    expect(children.map((row) => [row.depth, row.first_id !== null, row.root_id]).sort()).toEqual([
      [1, false, run.id],
      [1, true, run.id],
      [2, false, run.id],
      [2, true, run.id],
    ]);
  });

  test("a child that a restart has adopted gives its new root to the children that it starts later", async () => {
    const { databaseUrl } = await database.create();
    let hangs = true;
    const leaf = workflow({ id: "leaf" }, (start) => start.map("done", () => 1));
    const middle = workflow({ id: "middle" }, (start) =>
      start.sleep("pause", "1m").subWorkflow("child", leaf),
    );
    const top = workflow({ id: "top" }, (start) =>
      merge(
        start.subWorkflow("child", middle),
        start.step("side", (_, ctx) => (hangs ? hang(ctx) : 1)),
      ),
    );
    const open = () => engineWith({ databaseUrl, workflows: [top], now: new Date(0), parkAfterMs: 600_000 });
    let engine = await open();
    const { id } = await engine.start(top);
    await engine.settle();
    await engine.close();
    engine = await open();
    await engine.operations.resume(id);
    await engine.settle();
    await engine.close();
    hangs = false;
    engine = await open();
    await engine.settle();
    const restarted = await engine.operations.restart(id, "side");
    await engine.advance("1m");
    expect((await checkRoots(databaseUrl)).map((row) => row.root_id)).toEqual([restarted.id, restarted.id]);
  });

  test("the migration replaces each sentinel value of format 1", async () => {
    const url = await format1();
    const owner = `'${randomUUID()}'`;
    const cases: [string, Record<string, string | number>, object][] = [
      ["WAITING", { wake_at: 0 }, { wake_now: true }],
      ["WAITING", { wake_at: 5000 }, { wake_at: 5000 }],
      ["WAITING", { wake_at: 0, owner }, { wake_now: true }],
      ["RUNNING", { wake_at: 0, owner }, { wake_now: true }],
      ["QUEUED", { wake_at: 0, owner }, { wake_now: true }],
      ["QUEUED", {}, {}],
      ["QUEUED", { queued_for: "''" }, { slot_queue: "all" }],
      ["QUEUED", { queued_for: "'/default/added/key'" }, { slot_queue: "all/default/added/key" }],
      ["QUEUED", { inherited: "null" }, { awaits_fork_copy: true }],
      ["QUEUED", { inherited: "null", queued_for: "''" }, { awaits_fork_copy: true, slot_queue: "all" }],
      ["QUEUED", { inherited: 7, queued_for: "''" }, { forked_at_position: "7", slot_queue: "all" }],
      ["ABORTED", { ended_at: 2000, cancel_requested: "true" }, { cancel_requested: true }],
      ["CANCELLED", { ended_at: 2000, unsettled: "true" }, { needs_cleanup: true }],
    ];
    const ids = [];
    for (const [status, columns] of cases)
      ids.push(await addExecution(url, { status: `'${status}'`, ended_at: "null", ...columns }));
    await migrate(url);
    const rows = await query(url, "select * from millrace.executions");
    expect(ids.map((id) => rows.find((row) => row.id === id))).toMatchObject(
      cases.map(([status, , expected]) => ({
        status,
        wake_at: null,
        wake_now: false,
        slot_queue: null,
        awaits_fork_copy: false,
        forked_at_position: "0",
        cancel_requested: false,
        needs_cleanup: false,
        ...expected,
      })),
    );
  });

  test("the migration gives live executions their workflow's deadline, whatever text the definition holds", async () => {
    const url = await format1();
    const definition = JSON.stringify({ description: '\0 \ud800 \\ "deadlineMs":1', deadlineMs: 500 });
    await query(url, `update millrace.definitions set definition = '${definition}' where id = 1`);
    await query(url, "update millrace.definitions set definition = '{}' where id = 2");
    const live = { status: "'QUEUED'", ended_at: "null" };
    const ids = [
      await addExecution(url, live),
      await addExecution(url, { ...live, queued_for: "''" }),
      await addExecution(url, { ...live, queued_for: "''", definition_id: 2 }),
      await addExecution(url),
    ];
    await migrate(url);
    const rows = await query(url, "select id, deadline_at from millrace.executions");
    expect(ids.map((id) => rows.find((row) => row.id === id)?.deadline_at)).toEqual([1500, 1500, null, null]);
  });

  test("a process that is killed while it migrates leaves format 1 whole, and the next one migrates", async () => {
    const url = await format1();
    const before = [await catalogOf(url), await contentsOf(url)];
    const blocker = postgres(url, { max: 1 });
    onTestFinished(() => blocker.end());
    // A migration is recorded after all its statements have run, so this stops it with the most to undo.
    await blocker.unsafe("begin; lock table millrace.migrations in share mode");
    const module = new URL("../../server/store/open.ts", import.meta.url);
    const migrator = startProcess(`
      const { openDatabase } = await import(${JSON.stringify(module)});
      await openDatabase({ databaseUrl: ${JSON.stringify(url)} });`);
    const blocked = `select from pg_stat_activity
      where datname = current_database() and wait_event_type = 'Lock' and query like 'insert into millrace.migrations%'`;
    await eventually(async () => expect(await query(url, blocked)).toHaveLength(1));
    await migrator.kill();
    await blocker.unsafe("rollback");
    expect([await catalogOf(url), await contentsOf(url)]).toEqual(before);
    await migrate(url);
    expect(await formatOf(url)).toBe(PRESENT_FORMAT);
  });

  /** A format 1 database whose server holds a lease for the next hour. */
  async function leasedTo(host: string, pid: number | undefined) {
    const url = await format1();
    await query(
      url,
      `update millrace.servers set host = '${host}', pid = ${pid}, lease_ms = 3600000, renewed_at = now()`,
    );
    return url;
  }

  test("an older server on another host prevents the migration until its lease has expired", async () => {
    // No process here has this id, which says nothing about another host.
    const url = await leasedTo("elsewhere pid:[1]", 2 ** 30);
    await expect(migrate(url)).rejects.toThrow(
      /from stored format 1 to \d+.*older Millrace is still using it \(process 1073741824 on elsewhere\)\. Stop every older server.*3600 s/,
    );
    expect(await formatOf(url)).toBe(1);
    await query(url, "update millrace.servers set renewed_at = now() - interval '3601 seconds'");
    await migrate(url);
    expect(await formatOf(url)).toBe(PRESENT_FORMAT);
  });

  test("an older server on this host prevents the migration until its process is gone", async () => {
    const server = startProcess("setInterval(() => {}, 1000)");
    const url = await leasedTo(THIS_HOST, server.pid);
    await expect(migrate(url)).rejects.toThrow(`still using it (process ${server.pid} on `);
    await server.kill();
    await migrate(url);
    expect(await formatOf(url)).toBe(PRESENT_FORMAT);
  });
});
