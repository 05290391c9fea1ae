import { setTimeout as sleep } from "node:timers/promises";
import type { StepContext } from "millrace";
import { enter } from "../recovery/support/ledger.js";

/** Writes to the ledger, and takes long enough for faults to find the step at work. */
export async function sideEffect(nodeId: string, ctx: StepContext, n: number) {
  enter(nodeId, ctx);
  await sleep(20 + (n % 7) * 20);
}
