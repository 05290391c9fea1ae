import type { MillraceError } from "../../../sdk/model/errors.js";
import { type Database, transaction } from "../../store/database.js";
import { findByKeys } from "../../store/executions.js";
import { insertExecutions, type NewExecution } from "../../store/insert-executions.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import { Chore } from "../chore.js";
import type { Core } from "../core.js";
import { engineClosed } from "../refusals.js";
import { Gate } from "./gate.js";

const ROUND_STARTS = 1000;
const ROUND_BYTES = 16 * 1024 * 1024;

interface Applicant {
  readonly execution: NewExecution;
  resolve(created: NewExecution | undefined): void;
  reject(error: unknown): void;
}

/** Where a limit applies, starts come in here, in batches under one lock. Where none does, they never meet it. */
export class Admission {
  readonly rounds: Chore;
  readonly #core: Core;
  readonly #applicants: Applicant[] = [];

  constructor(core: Core) {
    this.#core = core;
    this.rounds = new Chore(
      () => this.#round(),
      (error) => core.telemetry.backgroundError(error),
    );
  }

  applies(program: CompiledWorkflow): boolean {
    const { maxConcurrent, maxConcurrentPerNamespace, maxConcurrentPerWorkflow } = this.#core.catalog.limits;
    const limit = maxConcurrent ?? maxConcurrentPerNamespace ?? maxConcurrentPerWorkflow;
    return limit !== null || program.plan.definition.concurrency !== undefined;
  }

  slotFreed(program: CompiledWorkflow): void {
    if (this.applies(program)) void this.rounds.request();
  }

  /** Gives the row as it was written, or undefined if its idempotency key was used. */
  start(execution: NewExecution): Promise<NewExecution | undefined> {
    if (this.#core.isClosed) return Promise.reject(engineClosed());
    return new Promise((resolve, reject) => {
      this.#applicants.push({ execution, resolve, reject });
      void this.rounds.request();
    });
  }

  /** Runs `work` in a transaction that holds the gate. */
  async atGate<Result>(work: (tx: Database, gate: Gate) => Promise<Result>): Promise<Result> {
    const { db, worker, changes } = this.#core;
    const [result, opened] = await transaction(db, async (tx) => {
      const gate = await Gate.open(tx);
      const done = await work(tx, gate);
      await gate.close();
      return [done, gate] as const;
    });
    if (opened.admitted > 0) {
      worker.seekWork();
      changes.announceWork();
    }
    return result;
  }

  async #round(): Promise<void> {
    let bytes = 0;
    const over = this.#applicants.findIndex(({ execution }, index) => {
      const isFull = index >= ROUND_STARTS || bytes >= ROUND_BYTES;
      bytes += execution.input.length;
      return isFull;
    });
    const applicants = this.#applicants.splice(0, over < 0 ? this.#applicants.length : over);
    if (this.#applicants.length > 0) void this.rounds.request();
    try {
      const executions = applicants.map((applicant) => applicant.execution);
      const outcomes = await this.atGate((tx, gate) => letIn(tx, gate, executions));
      for (const [index, { execution, resolve, reject }] of applicants.entries()) {
        const outcome = outcomes[index];
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome ? execution : undefined);
        if (outcome === true) this.#core.changes.announce(execution.id, false);
      }
    } catch (error) {
      for (const applicant of applicants) applicant.reject(error);
      throw error;
    }
  }
}

/** For each: whether it was created, or its refusal. A repeated key takes no slot and is never refused one. */
async function letIn(
  tx: Database,
  gate: Gate,
  executions: readonly NewExecution[],
): Promise<(boolean | MillraceError)[]> {
  if (executions.length === 0) return [];
  const hasKeys = executions.some((execution) => execution.idempotencyKey !== null);
  const earlier = hasKeys ? await findByKeys(tx, executions) : [];
  await gate.prepare(executions);
  const keys = new Set<string>();
  const placed: NewExecution[] = [];
  const refusals = executions.map((execution, index) => {
    const key = `${execution.namespace}/${execution.workflowId}/${execution.idempotencyKey ?? execution.id}`;
    if (earlier[index] || keys.has(key)) return undefined;
    const refusal = gate.place(execution, false);
    if (refusal) return refusal;
    keys.add(key);
    placed.push(execution);
    return undefined;
  });
  const created = await insertExecutions(tx, placed);
  return executions.map((execution, index) => refusals[index] ?? created.has(execution.id));
}
