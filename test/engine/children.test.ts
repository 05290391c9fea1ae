import { merge, workflow } from "millrace";
import { createTestEngine, hang } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { sharedEngine } from "../support/engines.js";

const part = workflow({ id: "part", signals: { go: null } }, (start) => start.waitForSignal("hold", "go"));

/** A rejection fails it while its child is still waiting. */
const whole = workflow({ id: "whole", signals: { go: null } }, (start) =>
  merge(start.subWorkflow("part", part).discard(), start.waitForSignal("boss", "go")),
);

eitherDatabase((database) => {
  const shared = sharedEngine(database, {
    workflows: [whole],
    parkAfterMs: 0,
    retention: { maxAgeMs: 30 * 86_400_000 },
  });

  const rejected = async <Run extends { id: string }>(starting: Promise<Run>) => {
    const run = await starting;
    await shared.engine.settle();
    const [wait] = await shared.engine.operations.waits(run.id);
    await shared.engine.get(whole, run.id).signal("go", { decision: "reject", waitId: wait?.id });
    await shared.engine.settle();
    return run;
  };

  const approveAll = async () => {
    const { operations, settle } = shared.engine;
    await settle();
    for (const { node } of (await operations.approvals({})).edges)
      await operations.signal({ executionId: node.executionId, name: "go", waitId: node.id });
    await settle();
  };

  test("a restart does not take the child that a retry of the same execution is waiting for", async () => {
    const failed = await rejected(shared.engine.start(whole));
    const retried = await failed.retryNode("boss");
    await shared.engine.settle();
    const restarted = await failed.restart("boss");
    await shared.engine.settle();
    for (const run of [retried, restarted]) await run.signal("go", { idempotencyKey: "boss" });
    await approveAll();
    expect([await retried.status(), await restarted.status()]).toEqual(["SUCCESS", "SUCCESS"]);
  });

  test("retention keeps a child for as long as a later retry may ask for it", async () => {
    const first = await rejected(shared.engine.start(whole));
    await shared.engine.advance("20d");
    const second = await rejected(first.retryNode("boss"));
    await shared.engine.advance("20d");
    const third = await second.retryNode("boss");
    await approveAll();
    expect(await third.summary()).toMatchObject({ status: "SUCCESS", error: null });
    await shared.engine.advance("31d");
    expect(await shared.engine.operations.countExecutions({})).toBe(0);
  });

  test("cancelling a resumed parent reaches the children that it has yet to take over", async () => {
    const hanging = workflow({ id: "hanging" }, (start) =>
      merge(
        start.subWorkflow("part", part).discard(),
        start.step("hang", (_, ctx) => hang(ctx)),
      ),
    );
    const options = { ...(await database.create()), workflows: [hanging] };
    const first = await createTestEngine(options);
    const { id } = await first.start(hanging);
    await first.settle();
    await first.close();
    const engine = await createTestEngine({ ...options, limits: { maxConcurrent: 0 } });
    onTestFinished(() => engine.close());
    await (await engine.get(hanging, id).resume()).cancel();
    await engine.settle();
    const children = await engine.operations.executions({ parentId: id });
    expect(children.edges.map(({ node }) => node.status)).toEqual(["CANCELLED"]);
  });
});
