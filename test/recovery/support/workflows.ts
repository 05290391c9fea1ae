import { setTimeout as sleep } from "node:timers/promises";
import { type StepContext, type Stream, workflow } from "millrace";
import { z } from "zod";
import { enter, passGate } from "./ledger.js";

export { trip } from "./business-workflows.js";

/** Which deployment of this file a server runs. */
const release = Number(process.env.RELEASE ?? 1);

const gated = z.object({ gate: z.string() });
const signals = { go: z.string() };

const pass = (nodeId: string) => (_: unknown, ctx: StepContext) => enter(nodeId, ctx);

async function hold({ gate }: z.infer<typeof gated>, ctx: StepContext) {
  enter("hold", ctx);
  await passGate(gate, ctx.abortSignal);
}

const jobOf = <Id extends string>(id: Id, options: { autoResume?: true; hasExtraStep?: boolean } = {}) =>
  workflow({ id, input: gated, autoResume: options.autoResume }, (start) => {
    const held = start.tap("before", pass("before")).tap("hold", hold).tap("after", pass("after"));
    return (options.hasExtraStep ? held.map("extra", () => "extra") : held) as Stream;
  });

export const job = jobOf("job");
export const eager = jobOf("eager", { autoResume: true });
export const changing = jobOf("changing", { hasExtraStep: release > 1 });

export const slow = workflow({ id: "slow", input: gated }, (start) =>
  start.tap("hold", (input, ctx) => hold(input, ctx).then(() => sleep(250))),
);

export const poison = workflow({ id: "poison", input: gated }, (start) =>
  start.tap("hold", (input, ctx) => hold(input, ctx).then(() => process.kill(process.pid, "SIGKILL"))),
);

export const purePoison = workflow({ id: "pure-poison" }, (start) =>
  start.sleep("nap", 500).map("die", () => process.kill(process.pid, "SIGKILL")),
);

export const parent = workflow({ id: "parent", input: gated }, (start) =>
  start.subWorkflow("child", job, { singleResult: true }),
);

export const approval = workflow({ id: "approval", input: gated, signals }, (start) =>
  start
    .tap("hold", hold)
    .waitForSignal("manager", "go")
    .map("answer", (_, ctx) => ctx.metadata["signal.data"]),
);

export const batching = workflow({ id: "batching", signals }, (start) =>
  start
    .split("seats", () => [1, 2, 3])
    .waitForSignal("ballot", "go")
    .map("answer", (_, ctx) => ctx.metadata["signal.data"])
    .aggregate("batch", { size: 3 }),
);

export const NAP_MS = 2000;

export const napping = workflow({ id: "napping" }, (start) =>
  start.tap("before", pass("before")).sleep("nap", NAP_MS).tap("after", pass("after")),
);

const revisionOf = (revision: number) =>
  workflow({ id: "revised", revision, signals: { go: null } }, (start) =>
    start.waitForSignal("manager", "go").step("say", () => `revision ${revision}`),
  );

// The second release drops revision 1 too soon, and the third brings it back.
export const revised = revisionOf(Math.min(release, 2));
export const earlierRevised = release === 3 ? revisionOf(1) : undefined;
