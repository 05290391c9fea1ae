import { appendFileSync } from "node:fs";
import { ledgerPath, readJsonLines, realNow } from "./ledger.js";

/** Something that a step, an undo or an `onEnd` did to the outside world. The file has them in the order they happened. */
export interface Effect {
  /** An undo writes `undoing` as an attempt begins, and `undone` just before one returns. */
  kind: "done" | "undoing" | "undone" | "onEnd";
  executionId: string;
  /** The node's id or, for `onEnd`, the status that it was given. */
  name: string;
  /** The step's idempotency key, which its undo has as `ctx.undoes`. */
  key: string;
  /** The keys of the steps that led to this one. */
  after?: string[];
  at: number;
}

const effectsPath = (ledger: string) => `${ledger}.effects`;

export function record(effect: Omit<Effect, "at">) {
  appendFileSync(effectsPath(ledgerPath()), `${JSON.stringify({ ...effect, at: realNow() })}\n`);
}

export const readEffects = (ledger: string) => readJsonLines<Effect>(effectsPath(ledger));
