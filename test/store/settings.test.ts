import { setTimeout as sleep } from "node:timers/promises";
import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { query, setDefaults, withPostgres } from "../support/databases.js";
import { range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";

const plain = workflow({ id: "plain" }, (start) => start.step("one", () => 1));

async function engineOn(options: Parameters<typeof createEngine>[0]) {
  const engine = await createEngine(options);
  onTestFinished(() => engine.close());
  return engine;
}

withPostgres((database) => {
  test.for(["repeatable read", "serializable"])(
    "a concurrency limit holds across servers if the default is %s",
    async (level) => {
      const { databaseUrl } = await database.create();
      await setDefaults(databaseUrl, { default_transaction_isolation: level });
      const busy = new Set<string>();
      const overlaps: string[] = [];
      const limited = workflow(
        {
          id: "limited",
          input: z.object({ key: z.string() }),
          concurrency: { limit: 1, key: ({ key }) => key },
        },
        (start) =>
          start.step("work", async ({ key }) => {
            if (busy.has(key)) overlaps.push(key);
            busy.add(key);
            await sleep(30);
            return busy.delete(key);
          }),
      );
      const engines = await Promise.all(range(2).map(() => engineOn({ databaseUrl, workflows: [limited] })));
      const runs = [];
      for (const key of range(10).map(String)) {
        runs.push(...(await Promise.all(engines.map((engine) => engine.start(limited, { key })))));
      }
      await Promise.all(runs.map((run) => run.result()));
      expect(overlaps).toEqual([]);
    },
  );

  test.for([
    ["off", "on"],
    ["remote_apply", "remote_apply"],
  ])("if synchronous_commit is %s, every write has it %s, and no JIT or time-out", async ([given, used]) => {
    const { databaseUrl } = await database.create();
    await setDefaults(databaseUrl, {
      synchronous_commit: given as string,
      jit: "on",
      statement_timeout: "5s",
    });
    const engine = await engineOn({ databaseUrl, workflows: [plain] });
    const names = ["synchronous_commit", "transaction_isolation", "jit", "statement_timeout"];
    const settings = `concat_ws(', ', ${names.map((name) => `current_setting('${name}')`)})`;
    await query(
      databaseUrl,
      `create table seen (name text, settings text);
       create function see() returns trigger language plpgsql as $$
         begin insert into seen values (tg_table_name, ${settings}); return null; end $$;
       create trigger see after insert on millrace.journal execute function see();
       create trigger see after update on millrace.settings execute function see()`,
    );
    await (await engine.start(plain)).result();
    await engine.operations.setLimits({ maxConcurrent: 5 });
    expect(await query(databaseUrl, "select distinct * from seen order by name")).toEqual(
      ["journal", "settings"].map((name) => ({ name, settings: `${used}, read committed, off, 0` })),
    );
  });

  test.runIf(IS_LONG).for([
    ["statement_timeout", 1.5],
    ["a minute", 70],
  ] as const)("a commit that takes longer than %s is applied", { timeout: 120_000 }, async ([, seconds]) => {
    const { databaseUrl } = await database.create();
    await setDefaults(databaseUrl, { statement_timeout: "1s" });
    const engine = await engineOn({ databaseUrl, workflows: [plain] });
    await query(
      databaseUrl,
      `create function dawdle() returns trigger language plpgsql as $$ begin perform pg_sleep(${seconds}); return null; end $$;
       create trigger dawdle after insert on millrace.executions execute function dawdle()`,
    );
    expect(await (await engine.start(plain)).result()).toBe(1);
    expect(await engine.metrics()).toMatch(/^millrace_checkpoint_errors_total 0$/m);
  });
});
