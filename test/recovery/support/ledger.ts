import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { StepContext } from "millrace";

// The chaos test replaces `Date.now` in order to set a server's clock wrong.
export const realNow = Date.now;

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

export function readJsonLines<Line>(path: string): Line[] {
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

export const readLedger = readJsonLines<LedgerEntry>;

/** A gate is open once this file exists. */
export const gatePath = (ledger: string, gate: string) => `${ledger}.${gate}`;

export const isOpen = (gate: string) => existsSync(gatePath(ledgerPath(), gate));

/** Keeps an attempt running until the gate is open. */
export async function passGate(gate: string, signal: AbortSignal) {
  while (!isOpen(gate)) await sleep(20, undefined, { signal });
}
