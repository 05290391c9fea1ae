import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { createTestEngine } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { eachDatabase, embedded, query, type TestDatabase } from "../support/databases.js";
import { collect } from "../support/engines.js";
import { AWKWARD, echo, failing, STORED_AT, stuck, waiting, workflows, world } from "./fixtures/workflows.js";

const FIXTURES = new URL("./fixtures/", import.meta.url);
const listSql = (folder: URL) => readdirSync(folder).filter((name) => name.endsWith(".sql"));

async function restore(database: TestDatabase, fixture: string) {
  const dump = `drop schema if exists millrace cascade; ${readFileSync(new URL(fixture, FIXTURES), "utf8")}`;
  const location = await database.create();
  if (location.databaseUrl) await query(location.databaseUrl, dump);
  else {
    const client = await PGlite.create(path.join(location.dataDir as string, "pgdata"));
    await client.exec(dump);
    await client.close();
  }
  return location;
}

test("there is a fixture of the present stored format", () => {
  const format = listSql(new URL("../../server/store/migrations/", import.meta.url)).length;
  expect(listSql(FIXTURES)).toContain(`format-${format}.sql`);
});

test("the embedded database is still the PostgreSQL that users' data folders were written by", async () => {
  const { dataDir = "" } = await embedded.create();
  expect(readFileSync(path.join(dataDir, "pgdata/PG_VERSION"), "utf8").trim()).toBe("19");
});

eachDatabase((database) => {
  test.each(listSql(FIXTURES))(
    "%s opens whole, and every execution in it can be finished",
    async (fixture) => {
      const engine = await createTestEngine({
        ...(await restore(database, fixture)),
        workflows,
        now: STORED_AT,
      });
      onTestFinished(() => engine.close());
      // A start with a key that was used gives the stored execution.
      const succeeded = await engine.start(echo, {}, { idempotencyKey: "succeeded" });
      const failed = await engine.start(failing, {}, { idempotencyKey: "failed" });
      const paused = await engine.start(waiting, {}, { idempotencyKey: "waiting" });
      const aborted = await engine.start(stuck, {}, { idempotencyKey: "aborted" });
      const queued = await engine.start(stuck, {}, { idempotencyKey: "queued" });
      const statuses = await Promise.all(
        [succeeded, failed, paused, aborted, queued].map((run) => run.status()),
      );
      expect(statuses).toEqual(["SUCCESS", "FAILURE", "WAITING", "ABORTED", "QUEUED"]);
      expect(JSON.stringify([await succeeded.input(), await succeeded.result()])).toBe(
        `[${AWKWARD},${AWKWARD}]`,
      );
      expect((await collect(failed.events())).at(-1)).toMatchObject({
        error: { message: "broken", nodeId: "second" },
      });

      await engine.operations.setLimits({ maxConcurrentPerWorkflow: null });
      expect(await queued.result()).toEqual([4, 14]);
      expect(await (await failed.retryNode("second")).result()).toBe(2);

      world.keys.length = 0;
      expect(await (await aborted.resume()).result()).toEqual([4, 14]);
      // Only the iterations that were not recorded, under the keys that the outside world may have seen.
      expect(world.keys).toEqual([`${aborted.id}-2-7.3`, `${aborted.id}-2-7.4`]);

      const [wait] = (await engine.operations.approvals({})).edges.map(({ node }) => node);
      await engine.operations.signal({ executionId: wait?.executionId ?? "", name: "go", waitId: wait?.id });
      await engine.advance("23h");
      expect(await paused.status()).toBe("WAITING");
      await engine.advance("1h");
      expect(await paused.result()).toEqual({ items: [1, 6], count: 2 });
    },
  );
});
