import { appendFileSync, existsSync, readFileSync } from "node:fs";
import type { StepContext } from "millrace";

// The chaos test replaces `Date.now` in order to set a server's clock wrong.
const realNow = Date.now;

/** One call of a step, as the world outside the database saw it. */
export interface LedgerEntry {
  executionId: string;
  nodeId: string;
  messageId: string;
  /** Counts from 1 in a loop. */
  iteration?: number;
  attempt: number;
  key: string;
  pid: number;
  at: number;
}

/** The file that a server's steps write to. */
export const ledgerPath = () => process.env.LEDGER as string;

/** A step's side effect. It is one append, so it outlives a kill and never mixes with another process's. */
export function enter(nodeId: string, ctx: StepContext, iteration?: number) {
  const { executionId, messageId, attempt, idempotencyKey: key } = ctx;
  const entry = { executionId, nodeId, messageId, iteration, attempt, key, pid: process.pid, at: realNow() };
  appendFileSync(ledgerPath(), `${JSON.stringify(entry satisfies LedgerEntry)}\n`);
}

export function readLedger(path: string): LedgerEntry[] {
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}
