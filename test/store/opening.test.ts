import fs from "node:fs";
import { createRequire } from "node:module";
import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import { expect, onTestFinished, test, vi } from "vitest";
import * as schema from "../../server/store/schema.js";
import { embedded, query, withPostgres } from "../support/databases.js";
import { range } from "../support/engines.js";
import { freePort } from "../support/postgres-cluster.js";

test("the migrations hold every change to the schema", async () => {
  const { generateDrizzleJson, generateMigration } = createRequire(import.meta.url)("drizzle-kit/api");
  const folder = new URL("../../server/store/migrations/meta/", import.meta.url);
  const latest = fs
    .readdirSync(folder)
    .filter((name) => name.endsWith("_snapshot.json"))
    .sort()
    .at(-1);
  const stored = JSON.parse(fs.readFileSync(new URL(latest ?? "", folder), "utf8"));
  expect(
    await generateMigration(stored, generateDrizzleJson(schema, undefined, undefined, "snake_case")),
  ).toEqual([]);
});

test("the embedded database syncs to disk between each step and the next", async () => {
  const syncs = vi.spyOn(fs, "fsyncSync");
  onTestFinished(() => syncs.mockRestore());
  const counting = workflow({ id: "counting" }, (start) =>
    start.split("each", () => range(5)).step("count", () => syncs.mock.calls.length),
  );
  const engine = await createEngine({ ...(await embedded.create()), workflows: [counting] });
  onTestFinished(() => engine.close());
  const counts = await (await engine.start(counting)).results();
  expect(new Set(counts).size).toBe(5);
});

test("the embedded database refuses to be opened twice, until it is closed", async () => {
  const location = await embedded.create();
  const first = await createEngine(location);
  await expect(createEngine(location)).rejects.toThrow(/another engine in this process has it open/);
  await first.close();
  await (await createEngine(location)).close();
});

test("a database that does not answer is named, without its password", async () => {
  const port = await freePort();
  const error = await createEngine({ databaseUrl: `postgres://kim:s3cr@t@127.0.0.1:${port}/app` }).catch(
    (thrown) => thrown,
  );
  expect(error.message).toContain(`Cannot open PostgreSQL at 127.0.0.1:${port}/app`);
  expect(error.message).toContain("Check that PostgreSQL is running");
  expect(error.message).not.toContain("s3cr");
});

withPostgres((database) => {
  test("servers that start together migrate once, into a schema of their own", async () => {
    const location = await database.create();
    const engines = await Promise.all(range(4).map(() => createEngine(location)));
    const secrets = await Promise.all(engines.map(async (engine) => String(await engine.secret())));
    await Promise.all(engines.map((engine) => engine.close()));
    expect(new Set(secrets).size).toBe(1);
    const schemas =
      "select distinct schemaname from pg_tables where schemaname not in ('pg_catalog', 'information_schema')";
    expect(await query(location.databaseUrl, schemas)).toEqual([{ schemaname: "millrace" }]);
    expect(await query(location.databaseUrl, "select id from millrace.servers")).toEqual([]);
  });

  test("a database that is newer than the server is refused, in words", async () => {
    const location = await database.create();
    await (await createEngine(location)).close();
    await query(location.databaseUrl, "insert into millrace.migrations values (9999, 'from the future')");
    await expect(createEngine(location)).rejects.toThrow(/written by a newer Millrace.*Upgrade Millrace/);
  });

  test("a database that cannot hold every character is refused", async () => {
    const { databaseUrl } = await database.create();
    const name = `${new URL(databaseUrl).pathname.slice(1)}_latin`;
    await query(databaseUrl, `create database ${name} template template0 encoding 'LATIN1' locale 'C'`);
    onTestFinished(async () => void (await query(databaseUrl, `drop database ${name} with (force)`)));
    const latin = Object.assign(new URL(databaseUrl), { pathname: name }).href;
    await expect(createEngine({ databaseUrl: latin })).rejects.toThrow(/its encoding is LATIN1/);
  });
});
