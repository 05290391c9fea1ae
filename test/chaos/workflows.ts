import { rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type StepContext, workflow } from "millrace";
import { z } from "zod";
import { enter, ledgerPath } from "../recovery/support/ledger.js";
import { CONCURRENCY as STATEFUL_CONCURRENCY } from "../recovery/support/stateful-workflow.js";

export { stateful } from "../recovery/support/stateful-workflow.js";

export const CONCURRENCY = { ...STATEFUL_CONCURRENCY, triple: 4 };
export const TRANSFERS_PER_ACCOUNT = 2;

const numbered = z.object({ n: z.number() });

/** A step that takes long enough for faults to find it at work. */
const slowly =
  (nodeId: string, change: (n: number) => number) =>
  async ({ n }: { n: number }, ctx: StepContext) => {
    enter(nodeId, ctx);
    await sleep(20 + (n % 7) * 20);
    return { n: change(n) };
  };

const increment = (n: number) => n + 1;
const double = (n: number) => n * 2;
const triple = (n: number) => n * 3;

export const chain = workflow({ id: "chain", input: numbered }, (start) =>
  start
    .step("increment", slowly("increment", increment))
    .step("double", slowly("double", double))
    .step("triple-all", slowly("triple-all", triple)),
);

export const fanOut = workflow({ id: "fan-out", input: numbered }, (start) =>
  start
    .split("items", ({ n }) => Array.from({ length: 12 }, (_, offset) => ({ n: n + offset })))
    .step("triple", slowly("triple", triple), { concurrency: CONCURRENCY.triple })
    .gather("all"),
);

export const approval = workflow({ id: "approval", input: numbered, signals: { go: z.number() } }, (start) =>
  start
    .step("increment", slowly("increment", increment))
    .waitForSignal("manager", "go", { keepEarlySignal: null })
    .map("add", ({ n }, ctx) => ({ n: n + ctx.metadata["signal.data"] }))
    .step("double", slowly("double", double)),
);

export const transfer = workflow(
  {
    id: "transfer",
    input: numbered.extend({ account: z.string() }),
    concurrency: { limit: TRANSFERS_PER_ACCOUNT, key: ({ account }) => account },
  },
  (start) => start.step("increment", slowly("increment", increment)).step("double", slowly("double", double)),
);

/** Holds the id of the process that is blocked, for as long as it is. */
export const blockMarker = (ledger: string) => `${ledger}.blocked`;

export const blocker = workflow({ id: "blocker", input: z.object({ ms: z.number() }) }, (start) =>
  start.step("block", ({ ms }, ctx) => {
    enter("block", ctx);
    writeFileSync(blockMarker(ledgerPath()), String(process.pid));
    const began = Date.now();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms + 1);
    rmSync(blockMarker(ledgerPath()), { force: true });
    return Date.now() - began;
  }),
);

export const poison = workflow({ id: "poison" }, (start) =>
  start.step("die", (_, ctx) => {
    enter("die", ctx);
    process.kill(process.pid, "SIGKILL");
  }),
);
