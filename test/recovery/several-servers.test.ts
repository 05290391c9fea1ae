import { createEngine } from "millrace/server";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { skipFor, withPostgres } from "../support/databases.js";
import { collect, range, reaches } from "../support/engines.js";
import { pgbouncer, startPgBouncer } from "../support/pgbouncer.js";
import { type Deployment, deploymentOn, type Server } from "./support/deployment.js";
import { approval, job, parent } from "./support/workflows.js";

const IN_MEMORY = 4;
const FLAGS = ["--lease", "3s", "--park-after", "0ms", "--max-in-memory", String(IN_MEMORY)];

function twoServers(connect: () => Promise<{ url: string; stop?(): Promise<void> }>) {
  let database: Awaited<ReturnType<typeof connect>>;
  let world: Deployment;
  let one: Server;
  let other: Server;

  beforeAll(async () => {
    database = await connect();
    world = deploymentOn({ databaseUrl: database.url });
    world.open("open");
    // Both find an empty database, and migrate it at once.
    [one, other] = await Promise.all([world.serve(FLAGS), world.serve(FLAGS)]);
  });

  afterAll(async () => {
    await Promise.all([one?.stop("SIGKILL"), other?.stop("SIGKILL")]);
    await database?.stop?.();
  });

  const pidsOf = (runs: { id: string }[]) => new Set(runs.flatMap(world.callsOf).map(({ pid }) => pid));

  test("either server reads, follows and signals what the other runs", async () => {
    const here = await one.startHeld("approval", "followed");
    const there = other.client.get(here.id);
    const events = collect(there.events());
    expect(await there.status()).toBe("RUNNING");
    await there.signal("go", { data: "from afar" });
    world.open("followed");
    expect(await there.result()).toBe("from afar");
    expect(await events).toEqual(await collect(here.events()));
  });

  test("either server cancels and restarts what the other runs", async () => {
    const there = other.client.get((await one.startHeld("job", "restarted")).id);
    const restarted = await there.restart("hold");
    expect(await there.status()).toBe("CANCELLED");
    world.open("restarted");
    expect(await restarted.result()).toEqual({ gate: "restarted" });
    expect(world.stepsOf(restarted)).toEqual(["hold", "after"]);
  });

  test("what one server has no room for, the other takes from the queue", async () => {
    const runs = await Promise.all(range(IN_MEMORY * 2).map(() => one.startHeld("job", "shared")));
    expect(pidsOf(runs)).toEqual(new Set([one.child.pid, other.child.pid]));
    world.open("shared");
    await Promise.all(runs.map((run) => run.result()));
    for (const run of runs) expect(world.stepsOf(run)).toEqual(["before", "hold", "after"]);
  });

  test("an execution that one server parked is woken by the other", async () => {
    const parked = await one.client.start("approval", { gate: "open" });
    await reaches(parked, "WAITING");
    const fillers = [];
    for (const _ of range(IN_MEMORY)) fillers.push(await one.startHeld("job", "filled"));
    expect(pidsOf([parked, ...fillers])).toEqual(new Set([one.child.pid]));
    await parked.signal("go", { data: "woken" });
    expect(await parked.result()).toBe("woken");
    world.open("filled");
    await Promise.all(fillers.map((run) => run.result()));
  });

  test("a limit that is set through one server holds on both", async () => {
    await one.client.setLimits({ maxConcurrent: 1 });
    const first = await one.startHeld("job", "limited");
    const second = await other.client.start("job", { gate: "open" });
    expect(await second.blockedBy()).toMatch(/maxConcurrent/);
    world.open("limited");
    await second.result();
    expect(world.callsOf(second)[0]?.at).toBeGreaterThanOrEqual(
      Date.parse((await first.summary()).endedAt ?? ""),
    );
    await other.client.setLimits({ maxConcurrent: null });
  });

  test("the survivor recovers a dead server's executions without a restart", async () => {
    const aborted = other.client.get((await one.startHeld("job", "lost")).id);
    const eager = other.client.get((await one.startHeld("eager", "lost")).id);
    const bystander = await other.startHeld("job", "lost");
    await one.stop("SIGKILL");
    expect(await aborted.awaitEnd()).toMatchObject({ status: "ABORTED" });
    world.open("lost");
    expect(await eager.result()).toEqual({ gate: "lost" });
    expect(await (await aborted.resume()).result()).toEqual({ gate: "lost" });
    expect(await bystander.awaitEnd()).toMatchObject({ status: "SUCCESS" });
    expect(other.output.stderr).not.toMatch(/"level":"error"/);
  });
}

withPostgres((database) => {
  describe("directly", () => twoServers(async () => ({ url: (await database.create()).databaseUrl })));

  describe("through PgBouncer in transaction mode", () => {
    if (!pgbouncer) return skipFor("PgBouncer");
    twoServers(async () => startPgBouncer((await database.create()).databaseUrl));
  });

  test("a peer that froze in the middle of a statement does not keep its locks", async () => {
    const { databaseUrl } = await database.create();
    const engine = await createEngine({ databaseUrl });
    const frozen = postgres(databaseUrl, { max: 1, connection: { application_name: "millrace" } });
    try {
      // A cursor that nobody reads on leaves its statement unfinished.
      await frozen`select from millrace.settings, generate_series(1, 2) for update of settings`
        .cursor(1)
        [Symbol.asyncIterator]()
        .next();
      expect(await engine.operations.setLimits({ maxConcurrent: 1 })).toMatchObject({ maxConcurrent: 1 });
    } finally {
      await frozen.end({ timeout: 0 });
      await engine.close();
    }
  });

  test("a server that starts among busy peers takes its lease once", async () => {
    const { databaseUrl } = await database.create();
    const peer = postgres(databaseUrl, { max: 1 });
    const hint = JSON.stringify({ from: "a peer", work: true, changed: [] });
    const hinting = setInterval(() => peer.notify("millrace", hint).catch(() => {}), 2);
    // Each lease has a thread to renew it, and one that is forgotten keeps the lease's executions for good.
    const onThread = vi.fn();
    process.on("worker", onThread);
    try {
      await (await createEngine({ databaseUrl, workflows: [job, parent, approval] })).close();
      expect(onThread).toHaveBeenCalledOnce();
    } finally {
      process.off("worker", onThread);
      clearInterval(hinting);
      await peer.end();
    }
  });
});
