import { merge, type Workflow, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { withPostgres } from "../support/databases.js";
import { engineWith, gate, refusal } from "../support/engines.js";

// A sender reads the execution's state, checks the signal's data, and then writes. A schema that waits for the test
// holds it between the read and the write, while another server changes that state.
function slowSchema() {
  const [hasRead, mayWrite] = [gate(), gate()];
  const schema = z.string().refine(async (sender) => {
    if (sender === "slow") await Promise.resolve(hasRead.open()).then(() => mayWrite.opened);
    return true;
  });
  return { schema, hasRead, mayWrite };
}

withPostgres((database) => {
  async function twoServers(built: Workflow) {
    const options = { ...(await database.create()), workflows: [built], now: new Date("2027-01-01") };
    return { worker: await engineWith(options), other: await engineWith({ ...options, worker: false }) };
  }

  async function race() {
    const { schema, hasRead, mayWrite } = slowSchema();
    const payouts = workflow(
      { id: "payouts", input: z.enum(["now", "later"]), signals: { ok: schema } },
      (start) => {
        const { now, later } = start
          .split("each", () => [1, 2])
          .branch("when", { now: (_, ctx) => ctx.input === "now" }, { otherwise: "later" });
        const wait = merge(now, later.sleep("pause", "1s")).waitForSignal("manager", "ok", { timeout: "1d" });
        return merge(
          wait.map("paid", (n, ctx) => `${n} ${ctx.metadata["signal.data"]}`),
          wait.timedOut.map("lapsed", (n) => `${n} lapsed`),
        );
      },
    );
    const { worker, other } = await twoServers(payouts);
    return {
      worker,
      /** Starts an execution, and has the other server send it a signal that is held back until `finish`. */
      async holdSignal(input: "now" | "later", request: { idempotencyKey?: string; toWait?: boolean } = {}) {
        const run = await worker.start(payouts, input);
        await worker.settle();
        const waitId = request.toWait ? (await run.waits())[0]?.id : undefined;
        const sending = other
          .get(payouts, run.id)
          .signal("ok", { data: "slow", waitId, idempotencyKey: request.idempotencyKey });
        await hasRead.opened;
        return { run, finish: () => Promise.resolve(mayWrite.open()).then(() => sending) };
      },
    };
  }

  test("of two servers' answers to one wait, the later write is refused and the next message still waits", async () => {
    const { worker, holdSignal } = await race();
    const { run, finish } = await holdSignal("now");
    await run.signal("ok", { data: "quick" });
    await worker.settle();
    await expect(finish()).rejects.toEqual(refusal("NOT_WAITING", "double submit"));
    await worker.advance("1d");
    expect(await run.results()).toEqual(["1 quick", "2 lapsed"]);
  });

  test("a signal that loses to the time-out is told so", async () => {
    const { worker, holdSignal } = await race();
    const { run, finish } = await holdSignal("now", { toWait: true });
    await worker.advance("1d");
    await expect(finish()).rejects.toEqual(refusal("NOT_WAITING", "not open"));
    await worker.advance("1d");
    expect(await run.results()).toEqual(["1 lapsed", "2 lapsed"]);
  });

  test("an early signal that two servers send under one key is kept once", async () => {
    const { worker, holdSignal } = await race();
    const { run, finish } = await holdSignal("later", { idempotencyKey: "event" });
    await run.signal("ok", { data: "quick", idempotencyKey: "event" });
    expect((await finish()).outcome).toBe("QUEUED");
    await worker.advance("2d");
    expect(await run.results()).toEqual(["1 quick", "2 lapsed"]);
  });

  // Neither of these two sends the execution any mail, which would by itself make the held sender read again.
  test.each([
    ["its node", { engine: { deadlineMs: 1000 } }, undefined],
    ["its execution", {}, 1000],
  ])("a signal is refused if %s times out first", async (_, limit, deadline) => {
    const { schema, hasRead, mayWrite } = slowSchema();
    const timed = workflow({ id: "timed", signals: { ok: schema }, deadline }, (start) => {
      const wait = start.node("manager", "WAIT_FOR_SIGNAL", { signal: "ok", ...limit });
      return merge(
        wait,
        start.map("other", () => 1),
      )
        .step("either", () => 1, { trigger: "ALL_DONE" })
        .sleep("pause", "1d");
    });
    const { worker, other } = await twoServers(timed);
    const run = await worker.start(timed);
    await worker.settle();
    const sending = other.get(timed, run.id).signal("ok", { data: "slow" });
    await hasRead.opened;
    await worker.advance("1s");
    mayWrite.open();
    await expect(sending).rejects.toEqual(refusal("NOT_WAITING", "ended"));
  });

  test("an early signal is refused if its execution ends first", async () => {
    const { schema, hasRead, mayWrite } = slowSchema();
    const brief = workflow({ id: "brief", signals: { ok: schema }, deadline: "1s" }, (start) =>
      start.sleep("pause", "1d").waitForSignal("manager", "ok"),
    );
    const { worker, other } = await twoServers(brief);
    const run = await worker.start(brief);
    await worker.settle();
    const sending = other.get(brief, run.id).signal("ok", { data: "slow" });
    await hasRead.opened;
    await worker.advance("1s");
    mayWrite.open();
    await expect(sending).rejects.toEqual(refusal("NOT_WAITING", "has ended TIMED_OUT"));
  });

  test("a rejection that was stored as early, for a wait that had opened meanwhile, leaves the retry one wait", async () => {
    const { schema, hasRead, mayWrite } = slowSchema();
    const late = workflow({ id: "late", signals: { ok: schema, other: null } }, (start) =>
      start.sleep("pause", "1s").waitForSignal("manager", "ok").waitForSignal("clerk", "other"),
    );
    const { worker, other } = await twoServers(late);
    const run = await worker.start(late);
    // An earlier sender's row makes this one read before it writes.
    await other.get(late, run.id).signal("other");
    const sending = other.get(late, run.id).signal("ok", { data: "slow", decision: "reject" });
    await hasRead.opened;
    await worker.advance("1s");
    mayWrite.open();
    expect(await sending).toMatchObject({ outcome: "QUEUED" });
    expect((await run.awaitEnd()).status).toBe("FAILURE");
    const retried = await run.retryNode("manager");
    await worker.settle();
    expect(await retried.waits()).toHaveLength(1);
  });
});
