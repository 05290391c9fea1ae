import { merge, type StepContext, type Workflow, workflow } from "millrace";
import { createEngine } from "millrace/server";
import { hang } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eachDatabase, withPostgres } from "../support/databases.js";
import { abortedOn, engineWith, refusal } from "../support/engines.js";

/** Hangs for the first engine only, so that closing that one aborts the execution. */
function hangsOnce() {
  let hasHung = false;
  return (_: unknown, ctx: StepContext) => {
    if (hasHung) return null;
    hasHung = true;
    return hang(ctx);
  };
}

eachDatabase((database) => {
  const afterAbort = async <W extends Workflow>(built: W, input?: unknown, options = {}) => {
    const location = { ...(await database.create()), workflows: [built] };
    const id = await abortedOn(location, built, input);
    const engine = await engineWith({ ...location, ...options });
    return { engine, aborted: engine.get(built, id) };
  };

  test.each([undefined, "prepare"] as const)(
    "a restart from %s gives its aborted origin up",
    async (from) => {
      const pay = workflow({ id: "pay", signals: { ok: null } }, (start) =>
        merge(start.step("prepare", hangsOnce()).discard(), start.waitForSignal("manager", "ok")),
      );
      const { engine, aborted } = await afterAbort(pay);
      const restarted = await aborted.restart(from as never);
      await engine.settle();
      expect(await aborted.status()).toBe("CANCELLED");
      await expect(aborted.resume()).rejects.toEqual(refusal("NOT_ABORTED"));
      expect((await engine.operations.approvals({})).edges).toMatchObject([
        { node: { executionId: restarted.id } },
      ]);
      expect(await engine.metrics()).toContain("millrace_executions_awaiting_resume 0");
    },
  );

  const keyed = (begun: string[]) =>
    workflow({ id: "sync", input: z.string(), signals: { go: null }, concurrency: { limit: 1 } }, (start) =>
      start
        .tap("begin", (name) => void begun.push(name))
        .tap("work", hangsOnce())
        .waitForSignal("hold", "go"),
    );

  test("an aborted execution keeps its workflow's slot, and passes it to its resume even through the queue", async () => {
    const begun: string[] = [];
    const sync = keyed(begun);
    const { engine, aborted } = await afterAbort(sync, "first");
    const second = await engine.start(sync, "second", { priority: 9 });
    await engine.settle();
    expect(await second.blockedBy()).toContain(aborted.id);
    await engine.operations.setLimits({ maxConcurrent: 0 });
    const resumed = await aborted.resume();
    await engine.operations.setLimits({ maxConcurrent: null });
    await engine.settle();
    expect([await resumed.status(), await second.status()]).toEqual(["WAITING", "QUEUED"]);
    await resumed.signal("go");
    await engine.settle();
    expect(begun).toEqual(["first", "second"]);
  });

  test("giving an aborted execution up frees its slot", async () => {
    const sync = keyed([]);
    const { engine, aborted } = await afterAbort(sync, "first");
    const second = await engine.start(sync, "second");
    await engine.settle();
    expect(await second.status()).toBe("QUEUED");
    await aborted.cancel();
    await engine.settle();
    expect(await second.status()).toBe("WAITING");
  });
});

withPostgres((database) => {
  test("result() waits for the resume that another server's --auto-resume makes", async () => {
    const job = workflow({ id: "job" }, (start) => start.step("work", hangsOnce()));
    const location = { ...(await database.create()), workflows: [job] };
    const worker = await engineWith(location);
    const run = await worker.start(job);
    await worker.settle();
    const resumer = await createEngine({ ...location, autoResume: true });
    onTestFinished(() => resumer.close());
    const web = await engineWith({ ...location, worker: false });
    const result = web.get(job, run.id).result();
    await worker.close();
    expect(await result).toBeNull();
  });
});
