import pLimit, { type LimitFunction } from "p-limit";
import type { JsonText } from "../../../sdk/format/json.js";
import type { PlanNode } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { UndoStatus } from "../../../sdk/model/lifecycle.js";
import type { NodeHandler } from "../../nodes/behaviour.js";
import type { Emission, RawMessage } from "../../nodes/message.js";
import { textOf } from "../../payloads/payload.js";
import type { Remainder } from "../../store/endings.js";
import type { UndoCounts } from "../../store/schema.js";
import { familyOf } from "../../store/shared-values.js";
import {
  countUndos,
  listUndos,
  recordUndos,
  setUndoStatus,
  type UndoOutcome,
  type UndoRow,
} from "../../store/undos.js";
import { batched, type Read } from "../base/batched.js";
import { referencesIn } from "../journal/entries.js";
import { MessageReader } from "../journal/message-lines.js";
import { readResolver } from "../journal/references.js";
import type { Action } from "./action-code.js";
import { type Ending, type EndingDeps, persistently } from "./ending.js";
import { undoChild } from "./undo-child.js";
import { UndoOrder } from "./undo-order.js";

const PAGE = 1000;
const LATER_FIRST_PAGE = 16;
// A child wakes its parent when its undo stops. This is for one that has come to have another parent, or none.
const CHILD_POLL_MS = 30_000;

type Outcome = Omit<UndoOutcome, "key">;

const problem = (name: string, nodeId: string, message: string): StoredFailure => ({
  name,
  message,
  nodeId,
  stack: null,
});

/**
 * Goes once through an execution's open undos, and runs each that is due and waits for no other. Whatever has to wait
 * for a retry, a child or a deploy is left to a later pass, so that waiting takes no memory.
 */
export class UndoPass {
  readonly #deps: EndingDeps;
  readonly #ending: Ending;
  readonly #undoId: string;
  readonly #limits = new Map<number, LimitFunction>();
  readonly #write: Read<UndoOutcome, boolean>;
  #counts: UndoCounts = { total: 0, done: 0, failed: 0, notNeeded: 0 };
  #shown: { readonly status: UndoStatus; readonly written?: Promise<void> };
  #dueAt = Number.POSITIVE_INFINITY;
  #isAnyHeld = false;
  /** Its claim is gone, or somebody has given up the undo. */
  #isCalledOff = false;

  constructor(deps: EndingDeps, ending: Ending) {
    this.#deps = deps;
    this.#ending = ending;
    this.#undoId = ending.execution.undoId as string;
    this.#shown = { status: ending.execution.undoStatus as UndoStatus };
    this.#write = batched(async (outcomes) => {
      await this.#record(outcomes);
      return outcomes.map(() => true);
    }, PAGE);
  }

  async run(): Promise<Remainder> {
    const { db, clock, telemetry } = this.#deps;
    const { calls, workflow, execution } = this.#ending;
    const order = new UndoOrder(workflow.plan);
    this.#counts = await countUndos(db, this.#undoId);
    await this.#record([]);
    // A later pass often gets only one undo further, and then need not read all those that wait for the next.
    let limit = execution.undoCounts === null ? PAGE : LATER_FIRST_PAGE;
    for (let after: UndoRow | undefined; !this.#isStopped; limit = PAGE) {
      const except = await order.blocked();
      const page: UndoRow[] = await listUndos(db, this.#undoId, { limit, after, except, onlyOpen: true });
      const undos = page.map((row) => order.run(row, () => this.#undo(row)));
      // No attempt may be left running when an error makes the next pass begin.
      await Promise.allSettled(undos);
      await Promise.all(undos);
      if (page.length < limit) break;
      after = page.at(-1);
    }
    if (calls.isHalted || this.#isCalledOff) return { dueAt: clock.now(), isHeld: false };
    const isHeld = this.#isAnyHeld;
    const dueAt = Number.isFinite(this.#dueAt) ? this.#dueAt : null;
    const status = dueAt !== null ? "RUNNING" : isHeld ? "HELD" : this.#counts.failed > 0 ? "FAILED" : "DONE";
    if (status === "HELD" && execution.undoStatus !== "HELD") telemetry.endingHeld(execution, "An undo");
    await this.#show(status);
    return { dueAt, isHeld };
  }

  get #isStopped(): boolean {
    return this.#isCalledOff || this.#ending.calls.isHalted;
  }

  /** Returns whether it is done. */
  #undo(row: UndoRow): Promise<boolean> {
    return this.#limitOf(row)(() =>
      this.#ending.calls.whileActive(async () => {
        const outcome = this.#isStopped
          ? undefined
          : await (row.isChild ? this.#undoChild(row) : this.#undoStep(row));
        if (outcome) await this.#save(row, outcome);
        const { status, retryAt } = outcome ?? row;
        if (status === "HELD") this.#isAnyHeld = true;
        if (status === "PENDING")
          this.#dueAt = Math.min(this.#dueAt, retryAt ?? this.#deps.clock.now() + CHILD_POLL_MS);
        return status === "DONE" || status === "NOT_NEEDED";
      }),
    );
  }

  /** As many of a node's undos run at once as of its attempts did. */
  #limitOf({ node: index }: UndoRow): LimitFunction {
    const { workflow } = this.#ending;
    const node = workflow.plan.nodes[index];
    const limit =
      this.#limits.get(index) ??
      pLimit((node && (workflow.behaviourOf(node) as NodeHandler).concurrency) || 1);
    this.#limits.set(index, limit);
    return limit;
  }

  #nodeIdOf({ node }: UndoRow): string {
    return (this.#ending.workflow.plan.nodes[node] as PlanNode | undefined)?.id ?? "";
  }

  /** Like `#undoStep`, it returns undefined if the row stays as it is. */
  async #undoChild(row: UndoRow): Promise<Outcome | undefined> {
    const status = await undoChild(this.#deps, row.key, row.retryAt !== null);
    if (status === row.status && row.retryAt === null) return undefined;
    const isStuck = status === "HELD" || status === "FAILED";
    const message = `The undo of its child ${row.key} ${status === "HELD" ? "is held, and its own blockedBy says for what code" : "has failed"}.`;
    return {
      status,
      attempts: 0,
      retryAt: null,
      error: isStuck ? problem("SubWorkflowError", this.#nodeIdOf(row), message) : null,
    };
  }

  async #undoStep(row: UndoRow): Promise<Outcome | undefined> {
    const { clock, telemetry } = this.#deps;
    const { execution, workflow, code, calls, messages, crashLoop } = this.#ending;
    if (row.status === "FAILED" || Number(row.retryAt) > clock.now()) return undefined;
    const nodeId = this.#nodeIdOf(row);
    const action = await code.undoOf(workflow.plan.nodes[row.node] as PlanNode, row.revision);
    if (!action) {
      const message = `No live worker has a graph of workflow ${quote(workflow.workflowId)}, revision ${row.revision}, in which this node has an undo.`;
      return row.status === "HELD"
        ? undefined
        : { ...row, status: "HELD", retryAt: null, error: problem("Held", nodeId, message) };
    }
    await this.#show("RUNNING");
    const attempts = row.attempts + 1;
    const read = async () => ({
      message: await this.#messageOf(row, action),
      input: await this.#ending.input(),
    });
    const request = { action, nodeId, key: `${row.key}-undo`, undoes: row.key, attempt: attempts, read };
    const called = crashLoop
      ? { failure: { ...crashLoop, nodeId }, retryAt: null }
      : await messages.load(row.bytes, () => calls.call(execution, request));
    if (called === "cutOff") return undefined;
    if (called === "done") return { status: "DONE", attempts, retryAt: null, error: null };
    const { failure, retryAt } = called;
    if (retryAt === null) telemetry.undoFailed(execution, failure);
    return { status: retryAt === null ? "FAILED" : "PENDING", attempts, retryAt, error: failure };
  }

  /** The step's message, with `{ input, result, undoes }` as its payload. A function has the last in its context instead. */
  async #messageOf({ key }: UndoRow, action: Action): Promise<RawMessage> {
    const { reads } = this.#deps;
    const stored = await reads.undoPayloads({ undoId: this.#undoId, key });
    if (!stored) throw new Error("The record of this undo is missing.");
    const { message: line, result } = stored;
    const resolve = await readResolver(reads, familyOf(this.#ending.execution), [
      ...referencesIn(line),
      result ?? "",
    ]);
    const { envelope, payload } = (new MessageReader(resolve).read(line) as Emission).message;
    const returned = result === null ? "" : `,"result":${textOf(resolve(result))}`;
    const undoes = action.node.type === "STEP" ? "" : `,"undoes":"${key}"`;
    return { envelope, payload: `{"input":${textOf(payload)}${returned}${undoes}}` as JsonText };
  }

  async #save(row: UndoRow, outcome: Outcome): Promise<void> {
    const { total, done, failed, notNeeded } = this.#counts;
    const change = (status: UndoRow["status"]): number =>
      Number(outcome.status === status) - Number(row.status === status);
    this.#counts = {
      total,
      done: done + change("DONE") + change("NOT_NEEDED"),
      failed: failed + change("FAILED"),
      notNeeded: notNeeded + change("NOT_NEEDED"),
    };
    await this.#write({ ...outcome, key: row.key });
  }

  async #record(outcomes: readonly UndoOutcome[]): Promise<void> {
    const { db, wakeups } = this.#deps;
    const { claim } = this.#ending;
    if (await persistently(this.#ending, () => recordUndos(db, claim, outcomes, this.#counts)))
      wakeups.emit("changed", claim.executionId, false);
    else this.#isCalledOff = true;
  }

  async #show(status: UndoStatus): Promise<void> {
    if (status !== this.#shown.status) this.#shown = { status, written: this.#writeStatus(status) };
    await this.#shown.written;
  }

  async #writeStatus(status: UndoStatus): Promise<void> {
    const { db, clock, wakeups } = this.#deps;
    const { claim } = this.#ending;
    wakeups.emit("inboxGrew", await setUndoStatus(db, claim, status, this.#counts, clock.now()));
    wakeups.emit("changed", claim.executionId, true);
    // An execution may be waiting to replace or restart this one.
    wakeups.emit("cleanupDue");
  }
}
