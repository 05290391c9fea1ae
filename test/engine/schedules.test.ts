import { workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { engineWith, eventually, gate, recordingLogger } from "../support/engines.js";

const now = new Date("2027-03-01T00:30Z");
const HOURLY = "0 * * * *";

function scheduled(id: string, crons: string[]) {
  const ticks: string[] = [];
  const built = workflow({ id, schedules: crons.map((cron) => ({ cron })) }, (start) =>
    start.step("note", (_, { metadata }) => void ticks.push(String(metadata.scheduledAt).slice(11, 16))),
  );
  return { ticks, built };
}

eitherDatabase((database) => {
  test("a schema that throws skips its own ticks with a warning, and no other workflow's", async () => {
    const input = z.string().transform((text) => new URL(text).host);
    const bad = workflow(
      { id: "a-import", input, schedules: [{ cron: HOURLY, input: "no url" }] },
      (start) => start,
    );
    const { ticks, built } = scheduled("b-billing", [HOURLY]);
    const logger = recordingLogger();
    const engine = await engineWith({ ...(await database.create()), workflows: [bad, built], now, logger });
    await engine.advance("2h");
    expect(ticks).toEqual(["01:00", "02:00"]);
    expect(logger.lines.filter((line) => line.level === "warn")).toMatchObject([
      { workflowId: "a-import" },
      { workflowId: "a-import" },
    ]);
  });

  test("a schema that does not answer holds up no other workflow's tick", async () => {
    const answer = gate<boolean>();
    const input = z.string().refine(() => answer.opened);
    const slow = workflow(
      { id: "a-slow", input, schedules: [{ cron: HOURLY, input: "" }] },
      (start) => start,
    );
    const { ticks, built } = scheduled("b-billing", [HOURLY]);
    const engine = await engineWith({ ...(await database.create()), workflows: [slow, built], now });
    const advancing = engine.advance("30m");
    await eventually(() => expect(ticks).toEqual(["01:00"])).finally(() => answer.open(true));
    await advancing;
  });

  test("a blocked schedule queues one tick, and each of a workflow's schedules its own", async () => {
    const schedules = [
      { cron: HOURLY, input: "full" },
      { cron: "30 * * * *", input: "half" },
    ];
    const job = workflow({ id: "job", schedules, concurrency: { limit: 1 } }, (start) =>
      start.sleep("work", "1w"),
    );
    const logger = recordingLogger();
    const engine = await engineWith({ ...(await database.create()), workflows: [job], now, logger });
    await engine.advance("4h");
    const queued = (await engine.operations.executions({ status: ["QUEUED"] })).edges;
    expect(await Promise.all(queued.map(({ node }) => engine.operations.input(node.id)))).toEqual([
      "full",
      "half",
    ]);
    expect(logger.lines.filter(({ message }) => `${message}`.includes("still queued"))).toHaveLength(5);
  });

  test("after downtime a new schedule runs no earlier tick, and one that stayed runs the one it missed", async () => {
    const location = await database.create();
    const before = await engineWith({
      ...location,
      workflows: [scheduled("purge", ["0 4 * * *"]).built],
      now,
    });
    await before.settle();
    await before.close();
    const { ticks, built } = scheduled("purge", ["0 3 * * *", "0 4 * * *"]);
    const engine = await engineWith({ ...location, workflows: [built], now: new Date("2027-03-01T09:00Z") });
    await engine.settle();
    expect(ticks).toEqual(["04:00"]);
    await engine.advance("18h");
    expect(ticks).toEqual(["04:00", "03:00"]);
  });

  test("a pattern with two times has one tick for each when the clocks change", async () => {
    const ticks: string[] = [];
    const twice = workflow(
      { id: "twice", schedules: [{ cron: "0/30 2,14 * * *", timeZone: "Europe/Berlin" }] },
      (start) =>
        start.step("note", (_, { metadata }) => void ticks.push(String(metadata.scheduledAt).slice(11, 16))),
    );
    const engine = await engineWith({
      ...(await database.create()),
      workflows: [twice],
      now: new Date("2027-10-30T22:00Z"),
    });
    await engine.advance("1d");
    expect(ticks).toEqual(["00:00", "00:30", "13:00", "13:30"]);
  });
});
