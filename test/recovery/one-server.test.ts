import type { ExecutionHandle } from "millrace/client";
import { beforeAll, describe, expect, test } from "vitest";
import { eachDatabase } from "../support/databases.js";
import { eventually, range, reaches, refusal, statusesOf } from "../support/engines.js";
import { type Deployment, deploymentOn, type Server } from "./support/deployment.js";
import { NAP_MS } from "./support/workflows.js";

// One story in three lives of a server, since each start takes seconds. Its tests run in order.
eachDatabase((database) => {
  let world: Deployment;
  let server: Server;
  const ids = new Map<string, string>();
  const run = (name: string) => server.client.get(ids.get(name) as string);
  async function remember(name: string, starting: Promise<ExecutionHandle>) {
    ids.set(name, (await starting).id);
    return starting;
  }
  const waitOf = (waiting: ExecutionHandle) =>
    eventually(async () => (await waiting.waits())[0] ?? expect.unreachable("no wait is open"));

  describe("after kill -9", () => {
    let waitId: string;

    beforeAll(async () => {
      world = deploymentOn(await database.create());
      world.open("open");
      // A lease that outlasts the tests: a server on the same host sees for itself that its predecessor is gone.
      server = await world.serve(["--lease", "10m"]);
      const { client, startHeld } = server;
      await (await remember("finished", client.start("job", { gate: "open" }))).result();
      for (const name of ["resumed", "raced", "given up", "left"])
        await remember(name, startHeld("job", "crash"));
      for (const id of ["eager", "changing"]) await remember(id, startHeld(id, "crash"));
      await remember("signalled late", startHeld("approval", "crash"));
      await (await remember("signalled early", startHeld("approval", "crash"))).signal("go", {
        data: "early",
      });
      waitId = (await waitOf(await remember("waiting", client.start("approval", { gate: "open" })))).id;
      await waitOf(await remember("revised", client.start("revised")));

      const batching = await remember("batching", client.start("batching"));
      for (const data of ["a", "b"]) await batching.signal("go", { data, idempotencyKey: data });
      await eventually(async () => expect((await batching.output("answer")).edges).toHaveLength(2));

      const parent = await remember("parent", client.start("parent", { gate: "crash" }));
      await reaches(parent, "WAITING");
      ids.set("child", (await client.children(parent.id)).edges[0]?.node.id as string);
      await world.held(run("child"));

      await reaches(await remember("napping", client.start("napping")), "WAITING");
      await server.stop("SIGKILL");
      world.open("crash");
      server = await world.serve(["--grace", "2s"], 2);
    });

    test("results are still there, and the start-up line counts what awaits a resume", async () => {
      expect(await run("finished").result()).toEqual({ gate: "open" });
      expect(server.awaitingResume).toBe(8);
    });

    test("an execution that was at work is aborted, with its checkpoints, and is not run again unasked", async () => {
      expect(await run("left").status()).toBe("ABORTED");
      expect(await statusesOf(run("left"))).toEqual({ before: "SUCCESS", hold: "ABORTED", after: "PENDING" });
      expect(await run("left").blockedBy()).toMatch(/Resume it/);
      await expect(run("left").result()).rejects.toEqual(refusal("ABORTED"));
    });

    test("a resume repeats only the attempt that was cut off, with the same idempotency key", async () => {
      const resumed = await run("resumed").resume();
      expect(await resumed.result()).toEqual({ gate: "crash" });
      expect(await resumed.summary()).toMatchObject({ originId: run("resumed").id });
      expect(world.stepsOf(resumed)).toEqual(["hold", "after"]);
      expect(world.callsOf(resumed)[0]?.key).toBe(world.callsOf(run("resumed"))[1]?.key);
      expect(await resumed.nodes()).toContainEqual(
        expect.objectContaining({ nodeId: "before", replayed: true }),
      );
    });

    test("of racing resumes one wins, and the others are told which", async () => {
      const outcomes = await Promise.allSettled(range(10).map(() => run("raced").resume()));
      const winners = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? outcome.value.id : []));
      const refusals = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? outcome.reason : []));
      expect(winners).toEqual([(await run("raced").summary()).continuedAsId]);
      expect(refusals).toEqual(Array(9).fill(refusal("ALREADY_RESUMED", winners[0])));
    });

    test("only an aborted execution can be resumed, and cancelling one gives it up", async () => {
      expect(await run("given up").cancel()).toMatchObject({ status: "CANCELLED" });
      for (const name of ["given up", "finished", "waiting"])
        await expect(run(name).resume()).rejects.toEqual(refusal("NOT_ABORTED"));
    });

    test("a changed workflow is resumed only on request, and then moves to the new graph", async () => {
      await expect(run("changing").resume()).rejects.toEqual(refusal("DEFINITION_CHANGED"));
      const resumed = await run("changing").resume({ onStartedVersion: true });
      expect(await resumed.result()).toBe("extra");
      expect(await (await run("changing").restart()).result()).toBe("extra");
    });

    test("a workflow with autoResume goes on by itself", async () => {
      expect(await run("eager").result()).toEqual({ gate: "crash" });
      expect(await run("eager").status()).toBe("ABORTED");
    });

    test("an open wait goes on under the same ids", async () => {
      expect(await run("waiting").signal("go", { waitId, data: "yes" })).toMatchObject({
        outcome: "ACCEPTED",
      });
      expect(await run("waiting").result()).toBe("yes");
      expect(await run("waiting").status()).toBe("SUCCESS");
    });

    test("a timer goes on, and does not ring early", async () => {
      expect(await run("napping").awaitEnd()).toMatchObject({ status: "SUCCESS" });
      const [before, after] = world.callsOf(run("napping"));
      expect(world.stepsOf(run("napping"))).toEqual(["before", "after"]);
      expect(after?.pid).toBe(server.child.pid);
      expect(after?.at).toBeGreaterThanOrEqual((before?.at as number) + NAP_MS);
    });

    test("a partial batch is filled up", async () => {
      await run("batching").signal("go", { data: "c", idempotencyKey: "c" });
      expect(await run("batching").result()).toEqual({ items: ["a", "b", "c"], count: 3 });
    });

    test("a kept signal passes to the successor", async () => {
      expect(await (await run("signalled early").resume()).result()).toBe("early");
    });

    test("an aborted execution takes a signal, which does not expire before its resume", async () => {
      const receipt = await run("signalled late").signal("go", { data: "late" });
      expect(receipt).toMatchObject({ outcome: "QUEUED", expiresAt: null });
      expect(await (await run("signalled late").resume()).result()).toBe("late");
    });

    test("a parent says that its child was aborted, and follows the child's successor", async () => {
      expect(await run("parent").status()).toBe("WAITING");
      expect(await run("parent").blockedBy()).toContain(run("child").id);
      await run("child").resume();
      expect(await run("parent").result()).toEqual({ gate: "crash" });
      expect(await run("parent").status()).toBe("SUCCESS");
    });

    test("an execution whose revision no server has waits and says so, while new ones take the highest", async () => {
      await run("revised").signal("go");
      const fresh = await server.client.start("revised");
      await fresh.signal("go");
      expect(await fresh.result()).toBe("revision 2");
      expect(await run("revised").status()).toBe("WAITING");
      expect(await run("revised").blockedBy()).toMatch(/"revised", revision 1/);
    });
  });

  describe("after SIGTERM", () => {
    let exitCode: number | null;

    beforeAll(async () => {
      await remember("handed over", server.startHeld("job", "in time"));
      await remember("cut off", server.startHeld("job", "too late"));
      await waitOf(await remember("at rest", server.client.start("approval", { gate: "open" })));
      const stopped = server.stop();
      await server.waitFor(/Stopping once/);
      // It has stopped taking work by the time that its port is closed.
      await eventually(() => expect(fetch(`${server.url}/health`)).rejects.toThrow());
      world.open("in time");
      exitCode = (await stopped).code;
      world.open("too late");
      server = await world.serve(["--auto-resume"], 3);
    });

    test("an attempt that finishes in time is recorded, and its execution goes on under the same id", async () => {
      expect(exitCode).toBe(0);
      expect(await run("handed over").awaitEnd()).toMatchObject({ status: "SUCCESS" });
      expect(world.stepsOf(run("handed over"))).toEqual(["before", "hold", "after"]);
      expect(world.callsOf(run("handed over"))[2]?.pid).toBe(server.child.pid);
    });

    test("only the execution whose attempt was cut off is aborted", async () => {
      expect(await run("cut off").status()).toBe("ABORTED");
      await run("at rest").signal("go", { data: "yes" });
      expect(await run("at rest").awaitEnd()).toMatchObject({ status: "SUCCESS" });
    });

    test("--auto-resume continues all that await a resume, and none that was given up", async () => {
      expect(server.awaitingResume).toBe(0);
      expect(await run("left").result()).toEqual({ gate: "crash" });
      expect(await run("cut off").result()).toEqual({ gate: "too late" });
      expect(await run("given up").summary()).toMatchObject({ status: "CANCELLED", continuedAsId: null });
    });

    test("an execution that was blocked goes on once its revision is loaded beside the current one", async () => {
      expect(await run("revised").result()).toBe("revision 1");
    });
  });
});
