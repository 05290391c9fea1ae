import { workflow } from "millrace";
import { createAccessToken, createEngine } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { eitherDatabase, embedded, withPostgres } from "../support/databases.js";
import { engineWith, eventually, reaches, recordingLogger } from "../support/engines.js";

const HOUR = 3_600_000;

/** Returns a function that sets how far this process's clock is ahead. */
function skewableClock() {
  const real = Date.now;
  let aheadMs = 0;
  Date.now = () => real() + aheadMs;
  onTestFinished(() => {
    Date.now = real;
  });
  return (ms: number) => {
    aheadMs = ms;
  };
}

async function open(options: Parameters<typeof createEngine>[0]) {
  const engine = await createEngine({ parkAfterMs: 0, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

const approval = workflow({ id: "approval", signals: { ok: null } }, (start) =>
  start.waitForSignal("manager", "ok", { timeout: "30m" }),
);
const nap = workflow({ id: "nap" }, (start) => start.sleep("nap", "20ms"));
const workflows = [approval, nap];

withPostgres((database) => {
  test.each([
    ["ahead of", HOUR, "from its start"],
    ["ahead of", HOUR, "after a jump"],
    ["behind", -HOUR, "from its start"],
    ["behind", -HOUR, "after a jump"],
  ])("a server %s the database (%i ms, %s) says so, and keeps the database's time", async (how, ms, when) => {
    const location = await database.create();
    const setAhead = skewableClock();
    const first = await open({ ...location, workflows });
    const before = await first.start(approval, {});
    await reaches(before, "WAITING");
    await first.close();

    const logger = recordingLogger();
    if (when === "from its start") setAhead(ms);
    const engine = await open({ ...location, workflows, logger });
    setAhead(ms);
    const during = await engine.start(approval, {});
    await (await engine.start(nap, {})).result();
    const warning = { level: "warn", message: expect.stringContaining(`3600 s ${how} the database's`) };
    await eventually(() => expect(logger.lines).toContainEqual(expect.objectContaining(warning)));

    setAhead(0);
    await eventually(() => expect(logger.lines.at(-1)?.message).toContain("agrees"));
    for (const run of [engine.get(approval, before.id), during]) {
      const [wait] = await run.waits();
      expect((Date.parse(wait?.expiresAt as string) - Date.now()) / 60_000).toBeCloseTo(30, -0.5);
      expect((await run.signal("ok")).outcome).toBe("ACCEPTED");
      expect((await run.awaitEnd()).status).toBe("SUCCESS");
    }
  });

  test("neither the order of executions nor the life of a token shows that a clock was ahead", async () => {
    const setAhead = skewableClock();
    const engine = await open({ ...(await database.create()), workflows });
    setAhead(24 * HOUR);
    const during = await engine.start(approval, {});
    const { expiresAt } = await createAccessToken(engine, { executionId: during.id, expiresInSeconds: 900 });
    setAhead(0);
    expect((Date.parse(expiresAt) - Date.now()) / 60_000).toBeCloseTo(15, 0);
    const { id } = await engine.start(approval, {});
    const timeOf = (uuid: string) => Number.parseInt(uuid.replace("-", "").slice(0, 12), 16);
    expect(Math.max(timeOf(during.id), timeOf(id))).toBeLessThan(Date.now() + 2000);
  });
});

test("on the embedded database, timers follow a clock that is set forward", async () => {
  const setAhead = skewableClock();
  const long = workflow({ id: "long" }, (start) => start.sleep("nap", "1h"));
  const engine = await open({ ...(await embedded.create()), workflows: [long, nap] });
  const asleep = await engine.start(long, {});
  await reaches(asleep, "WAITING");
  // Its timer is parked before this one's, so the server's alarm has been set for it when this ends.
  await (await engine.start(nap, {})).result();
  setAhead(2 * HOUR);
  await reaches(asleep, "SUCCESS");
});

eitherDatabase((database) => {
  test("a schedule goes on after a server whose clock was a day ahead", async () => {
    const ticks: string[] = [];
    const hourly = workflow({ id: "hourly", schedules: [{ cron: "0 * * * *" }] }, (start) =>
      start.step("note", (_, { metadata }) => void ticks.push(String(metadata.scheduledAt).slice(8, 13))),
    );
    const options = { ...(await database.create()), workflows: [hourly] };
    const ahead = await engineWith({ ...options, now: new Date("2027-03-02T00:30Z") });
    await ahead.advance("1m");
    await ahead.close();
    await (await engineWith({ ...options, now: new Date("2027-03-01T00:30Z") })).advance("2h");
    expect(ticks).toEqual(["01T01", "01T02"]);
  });
});
