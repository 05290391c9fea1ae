import { merge, type Workflow, workflow } from "millrace";
import { hang } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { eitherDatabase } from "../support/databases.js";
import { abortedOn, engineWith, range, refusal, sharedEngine } from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";

function charging(options = {}) {
  const book = ledger();
  const built = workflow({ id: unique("charge"), input: z.number(), ...options }, (start) =>
    start.tap("charge", book.step("charge")[0]),
  );
  return { book, built, filter: { workflowId: built.id } };
}

eitherDatabase((database) => {
  const shared = sharedEngine(database);

  async function fail(
    engine: typeof shared.engine,
    { book, built }: ReturnType<typeof charging>,
    count: number,
  ) {
    await engine.operations.load([built]);
    for (const n of range(count)) book.failing.add(`charge ${n}`);
    const runs = await Promise.all(range(count).map((n) => engine.start(built, n)));
    await engine.settle();
    book.failing.clear();
    return runs;
  }

  test("retryAll counts in a dry run, keeps to its rate and skips what was continued", async () => {
    const { engine } = shared;
    const subject = charging();
    const { book, filter } = subject;
    const runs = await fail(engine, subject, 42);
    await fail(engine, charging(), 2);
    await (await runs[0]?.retryNode("charge"))?.result();

    expect(await engine.retryAll(filter, { dryRun: true })).toMatchObject({ status: "DRY_RUN", total: 41 });
    await engine.advance("1m");
    expect(book.log).toHaveLength(1);

    const { id } = await engine.retryAll(filter, { perSecond: 10 });
    await engine.advance("1950ms");
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "RUNNING", total: 41, done: 20 });
    const untouched = await engine.operations.executions({
      ...filter,
      status: ["FAILURE"],
      continued: false,
    });
    await engine.operations.retryNode(untouched.edges[0]?.node.id as string, "charge");
    await engine.advance("3s");
    expect(await engine.awaitBulkOperation(id)).toMatchObject({ status: "DONE", done: 40, skipped: 1 });
    expect(book.log.toSorted()).toEqual(
      range(42)
        .map((n) => `charge ${n}`)
        .sort(),
    );
    expect(await engine.retryAll(filter)).toMatchObject({ status: "DONE", total: 0 });
  });

  test("it outlasts its server", async () => {
    const subject = charging();
    const options = { ...(await database.create()), workflows: [subject.built] };
    const first = await engineWith(options);
    await fail(first, subject, 10);
    const { id } = await first.retryAll(subject.filter, { perSecond: 1 });
    await first.advance("2500ms");
    await first.close();
    expect(subject.book.log).toHaveLength(3);

    const second = await engineWith({ ...options, now: first.now() });
    await second.advance("10s");
    expect(await second.bulkOperation(id)).toMatchObject({ status: "DONE", done: 10 });
    expect(subject.book.log).toHaveLength(10);
  });

  test("one that is stopped does no more", async () => {
    const { engine } = shared;
    const subject = charging();
    await fail(engine, subject, 5);
    const { id } = await engine.retryAll(subject.filter, { perSecond: 1 });
    await engine.advance("1500ms");
    expect(await engine.stopBulkOperation(id)).toMatchObject({ status: "STOPPED", done: 2 });
    await engine.advance("1m");
    expect(subject.book.log).toHaveLength(2);
  });

  test("a refusal is reported with its reason, and the others go on", async () => {
    const { engine } = shared;
    const subject = charging({ key: (n: number) => n });
    const runs = await fail(engine, subject, 3);
    await engine.pause(subject.built);
    await engine.start(subject.built, 1);
    const { id } = await engine.retryAll(subject.filter);
    await engine.settle();
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", done: 2, refused: 1 });
    expect((await engine.bulkRefusals(id)).edges).toMatchObject([
      { node: { executionId: runs[1]?.id, code: "ALREADY_RUNNING" } },
    ]);
  });

  test("retryAll skips one whose work a restart has taken over", async () => {
    const { engine } = shared;
    const subject = charging();
    const [done, again] = await fail(engine, subject, 2);
    subject.book.failing.add("charge 1");
    for (const run of [done, again]) await (await run?.restart())?.awaitEnd();
    subject.book.failing.clear();
    const { id } = await engine.retryAll(subject.filter, { perSecond: 1 });
    await engine.advance("1m");
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", done: 1, skipped: 2 });
    expect(subject.book.log).toEqual(["charge 0", "charge 1"]);
  });

  test("retryAll runs a failed child once, though it matches along with its parent", async () => {
    const { engine } = shared;
    const { book, built } = charging();
    const parent = await shared.add(
      workflow({ id: unique("parent"), input: z.number() }, (start) => start.subWorkflow("call", built)),
    );
    const since = engine.now();
    await engine.advance("1s");
    book.failing.add("charge 7");
    const run = await engine.start(parent, 7, { tags: { batch: parent.id } });
    await engine.settle();
    book.failing.clear();
    const { id } = await engine.retryAll({ createdAfter: new Date(since.getTime() + 1) });
    await engine.settle();
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", total: 2, refused: 0 });
    expect(book.log).toEqual(["charge 7"]);
    expect(await engine.get(parent, (await run.summary()).continuedAsId as string).status()).toBe("SUCCESS");
  });

  test.each([
    [{}, ["undo hold"]],
    [{ undo: false }, []],
  ])("cancelAll cancels what matches, with %o", async (options, undone) => {
    const { engine } = shared;
    const book = ledger();
    const built = await shared.add(
      workflow({ id: unique("open") }, (start) =>
        start.tap("hold", ...book.step("hold")).sleep("rest", "1y"),
      ),
    );
    const [gone, kept] = [
      await engine.start(built, {}, { tags: { shop: "a" } }),
      await engine.start(built, {}, { tags: { shop: "b" } }),
    ];
    await engine.settle();
    await engine.cancelAll({ workflowId: built.id, tags: { shop: "a" } }, options);
    await engine.settle();
    expect([await gone.status(), await kept.status()]).toEqual(["CANCELLED", "WAITING"]);
    expect(book.log.slice(2)).toEqual(undone);
  });

  test("cancelAll cancels a parent before its child, even if the child is older", async () => {
    const { engine } = shared;
    const book = ledger();
    const child = workflow({ id: unique("child") }, (start) => start.sleep("rest", "1y"));
    const parent = await shared.add(
      workflow({ id: unique("parent") }, (start) => {
        const called = start.subWorkflow("call", child);
        return merge(
          called,
          called.errors.tap("fallback", book.step("fallback")[0]),
          start.map("side", () => 1).discard(),
        );
      }),
    );
    const origin = await engine.start(parent, {}, { tags: { batch: parent.id } });
    await engine.settle();
    const restarted = await origin.restart("side");
    await engine.settle();
    const { id } = await engine.cancelAll({ tags: { batch: parent.id } }, { perSecond: 1 });
    await engine.advance("1m");
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", total: 2, done: 1, skipped: 1 });
    expect([await restarted.status(), book.log]).toEqual(["CANCELLED", []]);
  });

  test("resumeAll resumes what was aborted", async () => {
    let calls = 0;
    const built = workflow({ id: "hangs" }, (start) =>
      start.step("work", (_, ctx) => (++calls <= 2 ? hang(ctx) : "done")),
    );
    const options = { ...(await database.create()), workflows: [built] };
    for (const _ of range(2)) await abortedOn(options, built);
    const engine = await engineWith(options);
    const { id } = await engine.resumeAll({});
    await engine.settle();
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", done: 2 });
    expect((await engine.operations.executions({ status: ["SUCCESS"] })).edges).toHaveLength(2);
  });

  test("upgradeAll moves what is on an older revision", async () => {
    const { engine } = shared;
    const id = unique("versions");
    const revision = (revision: number): Workflow =>
      workflow({ id, revision }, (start) => start.sleep("rest", "1h").map("which", () => revision));
    const old = await engine.start(await shared.add(revision(1)));
    await engine.settle();
    await engine.start(await shared.add(revision(2)));
    await engine.settle();
    const operation = await engine.upgradeAll({ workflowId: id }, { from: "which" });
    await engine.advance("2h");
    expect(await engine.bulkOperation(operation.id)).toMatchObject({ status: "DONE", total: 1, done: 1 });
    expect(await old.result()).toBe(2);
  });

  test.each([
    [{ workflowID: "a" }, {}, '"workflowId"'],
    [{ key: undefined }, {}, "no value"],
    [{ tags: { customer: undefined } }, {}, "no value"],
    [{ tags: {} }, {}, "empty"],
    [{}, null, "options"],
    [{ createdBefore: new Date("never") }, {}, "not a time"],
    [{}, { dryrun: true }, '"dryRun"'],
    [{}, { perSecond: 0 }, "perSecond"],
  ])("a mistake does not widen it: %o %o", async (filter, options, message) => {
    await expect(shared.engine.cancelAll(filter as never, options as never)).rejects.toEqual(
      refusal("BAD_INPUT", message),
    );
  });
});
