import { workflow } from "millrace";
import { createEngine } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { startProxy } from "../chaos/proxy.js";
import { query, withPostgres } from "../support/databases.js";
import { eventually, gate, range, refusal } from "../support/engines.js";

const metricOf = async (engine: { metrics(): Promise<string> }, name: string) =>
  Number((await engine.metrics()).match(new RegExp(`^${name} (.*)$`, "m"))?.[1]);

withPostgres((database) => {
  async function engineFor(workflows: NonNullable<Parameters<typeof createEngine>[0]>["workflows"]) {
    const { databaseUrl } = await database.create();
    const logged: string[] = [];
    const log = (fields: { err?: Error }, message: string) =>
      void logged.push(`${message} ${JSON.stringify(fields)} ${fields.err?.stack}`);
    const engine = await createEngine({
      databaseUrl,
      workflows,
      logger: { debug() {}, info() {}, warn: log, error: log },
    });
    onTestFinished(() => engine.close());
    return { engine, logged, sql: (text: string) => query(databaseUrl, text) };
  }

  test("executions share commits", async () => {
    const chain = workflow({ id: "chain" }, (start) =>
      start
        .step("a", () => 1)
        .step("b", () => 2)
        .step("c", () => 3),
    );
    const { engine, sql } = await engineFor([chain]);
    await Promise.all(range(200).map(async () => (await engine.start(chain)).result()));
    const [written] = await sql(
      "select count(distinct xmin::text)::int as transactions from millrace.journal",
    );
    // Without sharing there would be 800. How far below that it is depends on how quickly the database answers.
    expect(written?.transactions).toBeLessThan(400);
  });

  test("data that the database refuses fails its own execution and no other, and stays out of the log", async () => {
    const reverse = workflow({ id: "reverse", input: z.string() }, (start) =>
      start.step("reverse", (text) => [...text].reverse().join("")),
    );
    const { engine, logged, sql } = await engineFor([reverse]);
    await sql("alter table millrace.journal add constraint picky check (entries not like '%poison%')");
    const inputs = range(20).map((n) => (n === 7 ? "nosiop" : n === 13 ? "poison" : "fine"));
    const outcomes = await Promise.all(
      inputs.map((input) =>
        engine.start(reverse, input).then(
          async (run) => (await run.awaitEnd()).status,
          () => "not started",
        ),
      ),
    );
    expect(outcomes).toEqual(
      inputs.map((input) => ({ nosiop: "FAILURE", poison: "not started", fine: "SUCCESS" })[input]),
    );
    expect(logged.join()).toContain("picky");
    expect(logged.join()).not.toContain("poison");
  });

  test.for([
    ["the disk is full", "disk_full", "Free some space"],
    [
      "transaction ids are about to wrap around",
      "program_limit_exceeded using message = 'database is not accepting commands to avoid wraparound data loss'",
      "Run VACUUM",
    ],
  ])("while %s executions hold, and then go on without repeating a step", async ([, condition, advice]) => {
    const proceed = gate();
    const calls: string[] = [];
    const held = workflow({ id: "held" }, (start) =>
      start.step("a", () => proceed.opened.then(() => calls.push("a"))).step("b", () => calls.push("b")),
    );
    const { engine, logged, sql } = await engineFor([held]);
    const run = await engine.start(held);
    await sql(`
      create function refuse() returns trigger language plpgsql as $$ begin raise ${condition}; end $$;
      create trigger refuse before insert on millrace.journal for each row execute function refuse()`);
    proceed.open();
    await eventually(async () =>
      expect(await metricOf(engine, "millrace_checkpoint_errors_total")).toBeGreaterThan(2),
    );
    expect([calls, await run.status(), await engine.health()]).toEqual([["a"], "RUNNING", false]);
    await expect(engine.start(held)).rejects.toEqual(refusal("UNAVAILABLE"));
    expect(logged.join()).toContain(advice);
    await sql("drop trigger refuse on millrace.journal");
    expect(await run.result()).toBe(2);
    expect([calls, await engine.health()]).toEqual([["a", "b"], true]);
  });

  test("a commit whose answer is lost is sent again and applied once", async () => {
    let calls = 0;
    const counting = workflow({ id: "counting" }, (start) => start.step("count", () => ++calls));
    const url = new URL((await database.create()).databaseUrl);
    const port = Number(url.port || 5432);
    const proxy = await startProxy(() => port, url.hostname);
    url.host = `127.0.0.1:${proxy.port}`;
    const engine = await createEngine({ databaseUrl: url.href, workflows: [counting] });
    onTestFinished(() => engine.close().finally(proxy.close));
    const lost = proxy.loseAnswer(/with fence as.*insert into "millrace"."executions"/s);
    const run = await engine.start(counting);
    await lost;
    expect([await run.result(), await engine.operations.countExecutions({})]).toEqual([1, 1]);
  });

  test("a server whose lease is revoked commits nothing more, and registers anew", async () => {
    const proceed = gate();
    const signals: AbortSignal[] = [];
    const held = workflow({ id: "held" }, (start) =>
      start.step("a", (_, { abortSignal }) => signals.push(abortSignal) && proceed.opened.then(() => "done")),
    );
    const { engine, sql } = await engineFor([held]);
    const returning = await engine.start(held);
    await eventually(() => expect(signals).toHaveLength(1));
    await sql(
      "delete from millrace.servers; update millrace.executions set status = 'ABORTED', ended_at = 0, owner = null",
    );
    proceed.open();
    await eventually(async () => expect(await sql("select from millrace.servers")).toHaveLength(1));
    expect([await returning.status(), (await returning.output("a")).edges]).toEqual(["ABORTED", []]);
    expect(await (await returning.resume()).result()).toBe("done");
  });
});
