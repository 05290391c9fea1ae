import { rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type StepContext, workflow } from "millrace";
import { z } from "zod";
import { versionOf } from "../../sdk/format/version.js";
import { BUSINESS_CONCURRENCY } from "../recovery/support/business-workflows.js";
import { enter, ledgerPath, realNow } from "../recovery/support/ledger.js";
import { CONCURRENCY as STATEFUL_CONCURRENCY } from "../recovery/support/stateful-workflow.js";
import { type Generation, idIn, renamesIn } from "./generations.js";
import { lineWorkflow } from "./line-workflow.js";
import { sideEffect } from "./side-effect.js";
import { TRAFFIC_CONCURRENCY } from "./traffic-workflows.js";

export { auction, reminder, subscription, tour, trip } from "../recovery/support/business-workflows.js";
export { stateful } from "../recovery/support/stateful-workflow.js";
export { debounced, limited, payment } from "./traffic-workflows.js";

export const CONCURRENCY = {
  ...STATEFUL_CONCURRENCY,
  ...BUSINESS_CONCURRENCY,
  ...TRAFFIC_CONCURRENCY,
  triple: 4,
};
export const TRANSFERS_PER_ACCOUNT = 2;

const numbered = z.object({ n: z.number() });

const slowly =
  (nodeId: string, change: (n: number) => number) =>
  async ({ n }: { n: number }, ctx: StepContext) => {
    await sideEffect(nodeId, ctx, n);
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

export const slow = workflow({ id: "slow", input: numbered.extend({ seconds: z.number() }) }, (start) =>
  start
    .split("seconds", ({ n, seconds }) => Array.from({ length: seconds }, (_, offset) => ({ n: n + offset })))
    .step("second", (item, ctx) => sleep(1000, slowly("second", increment)(item, ctx)), { concurrency: 1 })
    .gather("all"),
);

export const approval = workflow({ id: "approval", input: numbered, signals: { go: z.number() } }, (start) =>
  start
    .step("increment", slowly("increment", increment))
    .waitForSignal("manager", "go", { keepEarlySignal: null, timeout: "45m" })
    .map("add", ({ n }, ctx) => ({ n: n + ctx.metadata["signal.data"] }))
    .step("double", slowly("double", double)),
);

/** The workflows that a deploy changes. A fan-out moves with its items half done, and a transfer while it is queued. */
const changingWorkflows = (generation: Generation) => ({
  order: lineWorkflow("order", generation),
  shipment: lineWorkflow("shipment", generation),
  refund: lineWorkflow("refund", generation),
  fanOut: workflow({ id: "fan-out", input: numbered, renamed: renamesIn(generation, "triple") }, (start) =>
    start
      .split("items", ({ n }) => Array.from({ length: 12 }, (_, offset) => ({ n: n + offset })))
      .step(idIn(generation, "triple"), slowly("triple", triple), { concurrency: CONCURRENCY.triple })
      .gather("all"),
  ),
  transfer: workflow(
    {
      id: "transfer",
      input: numbered.extend({ account: z.string() }),
      concurrency: { limit: TRANSFERS_PER_ACCOUNT, key: ({ account }) => account },
      renamed: renamesIn(generation, "credit"),
    },
    (start) =>
      start
        .step("debit", slowly("debit", increment))
        .step(idIn(generation, "credit"), slowly("credit", double)),
  ),
});

export const { order, shipment, refund, fanOut, transfer } = changingWorkflows(
  Number(process.env.GENERATION ?? 1) as Generation,
);

const generations = new Map(
  ([1, 2] as const).flatMap((generation) =>
    Object.values(changingWorkflows(generation)).map(
      ({ definition }) => [versionOf(definition), generation] as const,
    ),
  ),
);

/** Undefined for a workflow that is the same in both generations. */
export const generationOfVersion = (version: string) => generations.get(version);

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

/** Sets the clock of the process that runs it wrong for a while. */
export const skewer = workflow(
  { id: "skewer", input: z.object({ byMs: z.number(), forMs: z.number() }) },
  (start) =>
    start.step("skew", ({ byMs, forMs }, ctx) => {
      enter("skew", ctx);
      Date.now = () => realNow() + byMs;
      setTimeout(() => Object.assign(Date, { now: realNow }), forMs);
      return process.pid;
    }),
);

export const poison = workflow({ id: "poison" }, (start) =>
  start.step("die", (_, ctx) => {
    enter("die", ctx);
    process.kill(process.pid, "SIGKILL");
  }),
);
