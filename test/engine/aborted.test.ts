import { merge, type StepContext, type Workflow, workflow } from "millrace";
import { createEngine } from "millrace/server";
import { hang } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eitherDatabase, withPostgres } from "../support/databases.js";
import { abortedOn, engineWith, range, recordingLogger, refusal } from "../support/engines.js";

/** Hangs for the first engine only, so that closing that one aborts the execution. */
function hangsOnce() {
  let hasHung = false;
  return (_: unknown, ctx: StepContext) => {
    if (hasHung) return null;
    hasHung = true;
    return hang(ctx);
  };
}

eitherDatabase((database) => {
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

  test("blockedBy names an aborted grandchild, until that is resumed", async () => {
    const leaf = workflow({ id: "leaf" }, (start) => start.step("work", hangsOnce()).sleep("rest", "1h"));
    const middle = workflow({ id: "middle" }, (start) => start.subWorkflow("call", leaf));
    const top = workflow({ id: "top" }, (start) => start.subWorkflow("call", middle));
    const { engine, aborted: root } = await afterAbort(top);
    await engine.settle();
    const { edges } = await engine.operations.executions({ status: ["ABORTED"] });
    expect(edges).toMatchObject([{ node: { workflowId: "leaf" } }]);
    const id = edges[0]?.node.id as string;
    expect(await root.blockedBy()).toContain(`descendant ${id} was aborted`);
    await engine.operations.resume(id);
    await engine.settle();
    expect(await root.blockedBy()).toBeNull();
  });

  test.each([1, 2])(
    "a second click does not approve a later node's wait, when %i of the clicks came before an abort",
    async (clicksBefore) => {
      const approvals = workflow({ id: "approvals", signals: { ok: null } }, (start) =>
        merge(
          start.step("work", hangsOnce()).discard(),
          start.waitForSignal("manager", "ok").sleep("week", "1w").waitForSignal("director", "ok"),
        ),
      );
      const options = { ...(await database.create()), workflows: [approvals], logger: recordingLogger() };
      const first = await engineWith(options);
      const { id } = await first.start(approvals);
      await first.settle();
      const click = async (on: typeof first, times: number) => {
        for (const _ of range(times)) {
          await on.get(approvals, id).signal("ok");
          await on.advance("6s");
        }
      };
      await click(first, clicksBefore);
      await first.close();
      const engine = await engineWith({ ...options, now: first.now() });
      await click(engine, 2 - clicksBefore);
      const resumed = await engine.get(approvals, id).resume();
      await engine.advance("8d");
      expect(await resumed.waits()).toMatchObject([{ nodeId: "director" }]);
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

  test.each([false, true])(
    "a resume does not deadlock with a queued parent that needs its slot, with autoResume %s",
    async (autoResume) => {
      const sync = workflow({ id: "sync", concurrency: { limit: 1 } }, (start) =>
        start.step("work", hangsOnce()),
      );
      const caller = workflow({ id: "caller" }, (start) => start.subWorkflow("call", sync));
      const options = {
        ...(await database.create()),
        workflows: [sync, caller],
        limits: { maxConcurrent: 1 },
      };
      const first = await engineWith(options);
      const [holder, parent] = [await first.start(sync), await first.start(caller)];
      await first.settle();
      await first.close();
      const engine = await engineWith({ ...options, autoResume });
      await engine.settle();
      if (!autoResume) await engine.get(sync, holder.id).resume();
      await engine.settle();
      expect(await engine.get(caller, parent.id).status()).toBe("SUCCESS");
      expect(await engine.get(sync, holder.id).result()).toBeNull();
    },
  );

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
