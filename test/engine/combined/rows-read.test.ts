import { workflow } from "millrace";
import { expect, test } from "vitest";
import { query, withPostgres } from "../../support/databases.js";
import { engineWith, eventually } from "../../support/engines.js";

type TestEngine = Awaited<ReturnType<typeof engineWith>>;

withPostgres((database) => {
  /** How many rows of a table an engine reads, of the 20,000 that `fill` adds. */
  async function rowsRead(table: string, fill: string, act: (engine: TestEngine) => Promise<unknown>) {
    const built = workflow({ id: "old" }, (start) => start.map("done", () => 1));
    const { databaseUrl } = await database.create();
    const options = { databaseUrl, workflows: [built] };
    const count = async () => {
      // A connection reports its counts when it closes.
      const others =
        "select from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
      await eventually(async () => expect(await query(databaseUrl, others)).toHaveLength(0));
      const read = `select seq_tup_read + (select sum(idx_tup_read) from pg_stat_user_indexes i where i.relid = t.relid) as n
        from pg_stat_user_tables t where relname = '${table}'`;
      return Number((await query(databaseUrl, read))[0]?.n);
    };
    await (await engineWith(options)).close();
    await query(databaseUrl, `${fill} from generate_series(1, 20000); analyze`);
    const before = await count();
    const engine = await engineWith({
      ...options,
      ...(table === "commands" && { retention: { maxAgeMs: 1e9 } }),
    });
    await act(engine);
    await engine.close();
    return (await count()) - before;
  }

  test("counting the blocked undos does not read every execution", async () => {
    const fill = `insert into millrace.executions
      (id, definition_id, namespace, workflow_id, version, status, priority, input, created_at, ended_at)
      select gen_random_uuid(), 1, 'default', 'old', 'v', 'SUCCESS', 0, '{}', 1, 2`;
    const count = (engine: TestEngine) =>
      engine.operations.countExecutions({ undoBlocked: true, continued: false });
    expect(await rowsRead("executions", fill, count)).toBeLessThan(1000);
  });

  test("retention does not read every command when none is due", async () => {
    const fill = `insert into millrace.commands (id, command, namespace, execution_id, details, sent_at)
      select ('ffffffff' || substr(gen_random_uuid()::text, 9))::uuid, 'signal', 'default', gen_random_uuid(), '{}', ${Date.now()}`;
    expect(await rowsRead("commands", fill, (engine) => engine.advance("1s"))).toBeLessThan(1000);
  });
});
