import { workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase, query, withPostgres } from "../support/databases.js";
import { engineWith, gate, range, refusal } from "../support/engines.js";

function scheduled(cron: string, timeZone?: string) {
  const ticks: string[] = [];
  const built = workflow(
    { id: "scheduled", input: z.string(), schedules: [{ cron, timeZone, input: "tick" }] },
    (start) =>
      start.step("note", (_, { metadata }) => void ticks.push(String(metadata.scheduledAt).slice(5, 16))),
  );
  return { ticks, workflows: [built] };
}

withPostgres((database) => {
  test.each([
    // 02:30 does not exist on the 28th, and that day's tick comes as the clocks jump past it.
    ["30 2 * * *", "2027-03-26T12:00Z", "3d", ["03-27T01:30", "03-28T01:00", "03-29T00:30"]],
    // 02:30 comes twice on the 31st.
    ["30 2 * * *", "2027-10-29T12:00Z", "3d", ["10-30T00:30", "10-31T00:30", "11-01T01:30"]],
    ["0 * * * *", "2027-03-27T23:30Z", "3h", ["03-28T00:00", "03-28T01:00", "03-28T02:00"]],
    ["0 * * * *", "2027-10-30T22:30Z", "4h", ["10-30T23:00", "10-31T00:00", "10-31T01:00", "10-31T02:00"]],
  ] as const)("two servers start %s in Berlin once a tick from %s", async (cron, from, span, expected) => {
    const { ticks, workflows } = scheduled(cron, "Europe/Berlin");
    const options = { ...(await database.create()), workflows, now: new Date(from) };
    const engines = [await engineWith(options), await engineWith(options)];
    // In steps, so that neither clock runs far ahead and each server also wakes between ticks.
    const [count, step] =
      span === "3d" ? [12, "6h" as const] : [Number.parseInt(span, 10) * 3, "20m" as const];
    for (const _ of range(count)) await Promise.all(engines.map((engine) => engine.advance(step)));
    expect(ticks).toEqual(expected);
  });

  test("a schedule whose input schema this server lacks holds up no other", async () => {
    const location = { ...(await database.create()), now: new Date("2027-01-01T00:30Z") };
    const schedules = [{ cron: "0 * * * *", input: "tick" }];
    const dropped = workflow({ id: "dropped", input: z.string(), schedules }, (start) =>
      start.sleep("nap", "1s"),
    );
    await (await engineWith({ ...location, workflows: [dropped] })).close();
    const { ticks, workflows } = scheduled("0 * * * *");
    await (await engineWith({ ...location, workflows })).advance("2h");
    expect(ticks).toEqual(["01-01T01:00", "01-01T02:00"]);
  });

  test("retention leaves no row of what it deletes", async () => {
    const location = await database.create();
    const held = workflow({ id: "held", signals: { go: null } }, (start) =>
      start.waitForSignal("hold", "go"),
    );
    const engine = await engineWith({ ...location, workflows: [held], retention: { maxAgeMs: 1000 } });
    const runs = await Promise.all(range(250).map(() => engine.start(held)));
    await engine.settle();
    await Promise.all(runs.map((run) => run.signal("go")));
    await engine.advance("2s");
    const counts = ["executions", "journal", "waits", "inbox"].map(
      (table) => `(select count(*) from millrace.${table})`,
    );
    expect(await query(location.databaseUrl, `select (${counts.join(" + ")})::int as rows`)).toEqual([
      { rows: 0 },
    ]);
  });
});

eitherDatabase((database) => {
  test("after downtime the latest missed tick runs once", async () => {
    const { ticks, workflows } = scheduled("*/5 * * * *");
    const location = await database.create();
    const before = await engineWith({ ...location, workflows, now: new Date("2027-01-01T00:01Z") });
    await before.advance("5m");
    await before.close();
    const after = await engineWith({ ...location, workflows, now: new Date("2027-09-01T10:13Z") });
    await after.advance("3m");
    expect(ticks).toEqual(["01-01T00:05", "09-01T10:10", "09-01T10:15"]);
  });

  test("a schedule that was changed does not run a tick from before the change", async () => {
    const [nine, ten] = [scheduled("0 9 * * *"), scheduled("0 10 * * *")];
    const engine = await engineWith({
      ...(await database.create()),
      workflows: nine.workflows,
      now: new Date("2027-01-01T08:00Z"),
    });
    await engine.advance("3h");
    await engine.operations.load(ten.workflows);
    await engine.advance("1d");
    expect([nine.ticks, ten.ticks]).toEqual([["01-01T09:00"], ["01-02T10:00"]]);
  });

  test("retention by age spares what is open, aborted or still needed", async () => {
    const stuck = gate();
    const child = workflow({ id: "child" }, (start) => start.map("one", () => 1));
    const parent = workflow({ id: "parent", signals: { go: null } }, (start) =>
      start.subWorkflow("child", child).waitForSignal("hold", "go"),
    );
    const hanging = workflow({ id: "hanging" }, (start) =>
      start.step("hang", (_, ctx) => hang(ctx, stuck.opened)),
    );
    const options = { ...(await database.create()), workflows: [parent, hanging] };
    const first = await engineWith(options);
    await first.start(hanging);
    await first.settle();
    await first.close();

    const engine = await engineWith({ ...options, retention: { maxAgeMs: 30 * 86_400_000 } });
    const stored = async () =>
      (await engine.operations.executions({})).edges
        .map(({ node }) => `${node.workflowId} ${node.status}`)
        .sort();
    const ended = await engine.start(child);
    const failed = await engine.start(parent);
    await failed.signal("go", { decision: "reject" });
    await failed.awaitEnd();
    await failed.retryNode("hold");
    await engine.advance("29d");
    expect(await ended.result()).toBe(1);
    await engine.advance("2d");
    expect(await stored()).toEqual(["child SUCCESS", "hanging ABORTED", "parent FAILURE", "parent WAITING"]);
    await expect(ended.restart()).rejects.toEqual(refusal("NOT_FOUND", "no longer restartable"));
    await failed.signal("go");
    await engine.advance("31d");
    expect(await stored()).toEqual(["hanging ABORTED"]);
  });

  test("auto-resume leaves an aborted execution that somebody restarted instead", async () => {
    const stuck = gate();
    const hanging = workflow({ id: "hanging" }, (start) =>
      start.step("hang", (_, ctx) => hang(ctx, stuck.opened)),
    );
    const options = { ...(await database.create()), workflows: [hanging] };
    const first = await engineWith(options);
    const [restarted, left] = [await first.start(hanging), await first.start(hanging)];
    await first.settle();
    await first.close();
    stuck.open();
    const second = await engineWith(options);
    await (await second.get(hanging, restarted.id).restart()).result();
    await second.close();
    const third = await engineWith({ ...options, autoResume: true });
    expect(await third.get(hanging, left.id).result()).toBeNull();
    expect(await third.get(hanging, restarted.id).summary()).toMatchObject({
      status: "CANCELLED",
      continuedAsId: null,
    });
  });

  test("a server does not take its own executions for those of a silent one", async () => {
    const stuck = gate();
    const hanging = workflow({ id: "hanging" }, (start) =>
      start.step("hang", (_, ctx) => hang(ctx, stuck.opened)),
    );
    const engine = await engineWith({ ...(await database.create()), workflows: [hanging], leaseMs: 1000 });
    const run = await engine.start(hanging);
    await new Promise((resolve) => setTimeout(resolve, 1200));
    expect(await run.blockedBy()).toBeNull();
  });

  test("retention by count keeps the newest", async () => {
    const one = workflow({ id: "one" }, (start) => start.map("one", () => 1));
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [one],
      retention: { maxRuns: 2 },
    });
    const ids: string[] = [];
    for (const _ of range(5)) ids.unshift((await (await engine.start(one)).awaitEnd()).id);
    await engine.advance(0);
    expect((await engine.operations.executions({})).edges.map(({ node }) => node.id)).toEqual(
      ids.slice(0, 2),
    );
  });

  test("retention by count keeps exactly that many of those that one commit ended", async () => {
    const one = workflow({ id: "one" }, (start) => start.map("one", () => 1));
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [one],
      retention: { maxRuns: 20 },
    });
    await Promise.all(range(100).map(async () => (await engine.start(one)).awaitEnd()));
    await engine.advance(0);
    expect(await engine.operations.countExecutions({})).toBe(20);
  });

  test("retention deletes the old commands that are about no execution", async () => {
    const one = workflow({ id: "one" }, (start) => start.map("one", () => 1));
    const retention = { maxAgeMs: 3_600_000 };
    const engine = await engineWith({ ...(await database.create()), workflows: [one], retention });
    const { operations } = engine;
    const record = (command: string, executionId: string | null) =>
      operations.recordCommand({ by: "ops", command, namespace: null, executionId, details: {} });
    await record("setLimits", null);
    await record("cancel", "00000000-0000-7000-8000-000000000001");
    await engine.advance("50m");
    await record("deploy", null);
    await engine.advance("20m");
    expect((await operations.commands({})).edges.map(({ node }) => node.command)).toEqual(["deploy"]);
  });
});
