import { workflow } from "millrace";
import postgres from "postgres";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { query, withPostgres } from "../support/databases.js";
import { gate, range, refusal, sharedEngine } from "../support/engines.js";
import { ledger, unique } from "../support/ledger.js";

const input = z.object({ email: z.string(), notes: z.string().default("") });
const tags = ({ email }: { email: string }) => ({ customer: email });
const address = () => `${unique("customer")}@example.com`;

withPostgres((database) => {
  const shared = sharedEngine(database);

  /** The tables in which some row has this text, as it is or in hexadecimal. */
  async function tablesWith(text: string) {
    const url = shared.location.databaseUrl as string;
    const tables = await query(
      url,
      "select tablename from pg_tables where schemaname = 'millrace' order by 1",
    );
    const pattern = `${text}|${Buffer.from(text).toString("hex")}`;
    const selects = tables.map(
      ({ tablename }) =>
        `(select '${tablename}' as name from millrace.${tablename} t where t::text ~ '${pattern}' limit 1)`,
    );
    return (await query(url, selects.join(" union all "))).map(({ name }) => name);
  }

  async function erase(...parameters: Parameters<typeof shared.engine.erase>) {
    const { engine } = shared;
    const { id } = await engine.erase(...parameters);
    await engine.advance("10s");
    const refusals = (await engine.bulkRefusals(id)).edges.map(({ node }) => node);
    return { ...(await engine.bulkOperation(id)), refusals };
  }

  test("no table holds a customer's address afterwards, and another customer's executions are whole", async () => {
    const { engine } = shared;
    const sql = postgres(shared.location.databaseUrl as string);
    onTestFinished(() => sql.end());
    let isFixed = false;
    const notify = workflow({ id: unique("notify"), input, signals: { seen: z.string() } }, (start) =>
      start
        .tap("mail", ({ email }, ctx) => sql.begin((tx) => ctx.once(tx, "mail", () => email)), {
          limit: { name: "mail", key: ({ email }) => email, rate: { max: 100, per: "1d" } },
          undo: () => {},
        })
        .waitForSignal("read", "seen"),
    );
    const signals = { note: z.string(), late: z.string() };
    const order = await shared.add(
      workflow(
        { id: unique("order"), input, tags, key: ({ email }) => email, signals, undo: "manual" },
        (start) =>
          start
            .takeSignals("notes", "note", ({ email, notes }) => ({
              email,
              notes: `${email} `.repeat(notes.length / 10),
            }))
            .tap("charge", ({ email }, ctx) => {
              ctx.log.info(`charging ${email}`);
              ctx.progress(email);
              if (!isFixed) throw new Error(`${email} was declined`);
            })
            .subWorkflow("tell", notify)
            .map("who", (_, ctx) => ctx.input.email)
            .waitForSignal("last", "late"),
      ),
    );
    const [gone, kept] = [address(), address()];
    for (const email of [gone, kept]) {
      isFixed = false;
      const byKey = engine.byKey(order, email);
      await byKey.signal("note", { data: email, keepFor: "1d", idempotencyKey: email });
      await engine.start(
        order,
        { email, notes: email.repeat(2000) },
        { idempotencyKey: email, metadata: { email } },
      );
      await engine.settle();
      isFixed = true;
      const retried = await engine.operations.retryNode((await byKey.summary()).id, "charge", {
        name: "ops",
      });
      await engine.settle();
      await byKey.signal("note", { data: email });
      await engine.operations.signal({ executionId: retried.id, name: "seen", data: email }, { name: "ops" });
      await engine.settle();
      await byKey.signal("late", { data: email, idempotencyKey: `late ${email}` });
      await byKey.result();
      await byKey.restart("tell");
      await engine.settle();
    }
    const before = await tablesWith(gone);
    expect(before).toEqual(
      expect.arrayContaining(["executions", "journal", "once_results", "shared_values", "undos", "waits"]),
    );

    const filter = { tags: { customer: gone } };
    expect(await engine.erase(filter, { dryRun: true })).toMatchObject({ status: "DRY_RUN" });
    expect((await erase(filter)).refusals[0]).toMatchObject({ code: "HAS_UNFINISHED" });
    expect(await tablesWith(gone)).toEqual(before);

    await engine.cancelAll(filter, { undo: false });
    await engine.settle();
    expect(await erase(filter)).toMatchObject({ status: "DONE", refused: 0 });
    expect(await tablesWith(gone)).toEqual([]);
    expect((await engine.byKey(order, kept).input()).notes).toBe(kept.repeat(2000));
    expect(await engine.operations.countExecutions({ tags: { customer: kept } })).toBe(5);
  });

  test("with cancel, it waits for the undo", async () => {
    const { engine } = shared;
    const [email, began, release] = [address(), gate(), gate()];
    const undo = () => {
      began.open();
      return release.opened;
    };
    const built = await shared.add(
      workflow({ id: unique("open"), input, tags }, (start) =>
        start.tap("hold", () => {}, { undo }).sleep("rest", "1y"),
      ),
    );
    const run = await engine.start(built, { email });
    await engine.settle();
    const { id } = await engine.erase({ tags: { customer: email } }, { cancel: true });
    await began.opened;
    expect(await run.summary()).toMatchObject({ status: "CANCELLED", undo: { status: "RUNNING" } });
    release.open();
    await engine.advance("10s");
    expect(await engine.bulkOperation(id)).toMatchObject({ status: "DONE", done: 1 });
    await expect(run.summary()).rejects.toEqual(refusal("NOT_FOUND"));
  });

  test("a tree whose undo has failed is reported and left", async () => {
    const [email, book] = [address(), ledger()];
    book.failing.add("undo hold");
    const built = await shared.add(
      workflow({ id: unique("stuck"), input, tags }, (start) =>
        start.tap("hold", ...book.step("hold")).sleep("rest", "1y"),
      ),
    );
    const run = await shared.engine.start(built, { email });
    await shared.engine.settle();
    await run.cancel();
    await shared.engine.advance("1d");
    expect((await erase({ tags: { customer: email } }, { cancel: true })).refusals).toEqual([
      refusal("HAS_UNFINISHED", "FAILED"),
    ]);
  });

  test("a child whose root does not match is reported and left", async () => {
    const [email, other] = [address(), address()];
    const child = workflow({ id: unique("one"), input, tags }, (start) => start.map("done", () => 1));
    const batch = await shared.add(
      workflow({ id: unique("batch") }, (start) =>
        start.split("each", () => [{ email }, { email: other }]).subWorkflow("call", child),
      ),
    );
    const run = await shared.engine.start(batch);
    await run.results();
    expect(await erase({ tags: { customer: email } })).toMatchObject({
      done: 0,
      refusals: [refusal("HAS_PARENT", run.id)],
    });
    expect(await erase({ idPrefix: run.id })).toMatchObject({ done: 1, refused: 0 });
    expect(await tablesWith(email)).toEqual([]);
  });

  test("all generations of one that continued as new go, though only one matches", async () => {
    const email = address();
    const counting = await shared.add(
      workflow({ id: unique("counting"), input: z.object({ email: z.string(), n: z.number() }) }, (start) =>
        start
          .filter("more", ({ n }) => n < 3)
          .continueAsNew("again", ({ email, n }) => ({ email, n: n + 1 })),
      ),
    );
    await shared.engine.start(counting, { email, n: 0 });
    await shared.engine.settle();
    const { edges } = await shared.engine.operations.executions({ workflowId: counting.id });
    expect(edges).toHaveLength(4);
    await erase({ idPrefix: edges[1]?.node.id });
    expect(await tablesWith(email)).toEqual([]);
  });

  test("a key goes back to its latest execution that stays, and the signals that are kept for a key go", async () => {
    const { engine } = shared;
    const built = await shared.add(
      workflow(
        { id: unique("desk"), input, tags, key: () => "desk", signals: { say: z.string() } },
        (start) => start.waitForSignal("wait", "say"),
      ),
    );
    const [stays, goes, kept] = [address(), address(), address()];
    for (const email of [stays, goes]) {
      const run = await engine.start(built, { email });
      await run.signal("say", { data: "" });
      await run.result();
    }
    await erase({ tags: { customer: goes } });
    expect(await engine.byKey(built, "desk").input()).toEqual({ email: stays });

    await engine.byKey(built, kept).signal("say", { data: kept, keepFor: "30d" });
    await erase({ key: kept, workflowId: "another" });
    expect(await tablesWith(kept)).toEqual(["kept_signals"]);
    await erase({ key: kept });
    expect(await tablesWith(kept)).toEqual([]);
  });

  test("the key can be used again, and 300 trees go in one command", async () => {
    const built = await shared.add(
      workflow({ id: unique("keyed"), input: z.number(), key: (n) => n }, (start) =>
        start.map("done", (n) => n),
      ),
    );
    await Promise.all(range(300).map((n) => shared.engine.start(built, n, { idempotencyKey: `${n}` })));
    await shared.engine.settle();
    expect(await erase({ workflowId: built.id })).toMatchObject({ status: "DONE", done: 300 });
    expect(await (await shared.engine.start(built, 7, { idempotencyKey: "7" })).result()).toBe(7);
  });

  test.each([{}, { root: true }, { continued: false }])("the filter %o is refused", async (filter) => {
    await expect(shared.engine.erase(filter)).rejects.toEqual(refusal("BAD_INPUT", "not empty"));
  });
});
