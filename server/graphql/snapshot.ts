import type { ExecutionSummary } from "../../sdk/model/execution.js";
import { hasEnded } from "../../sdk/model/lifecycle.js";
import type { Context } from "./context.js";

/**
 * Keeps the status of a running execution in step with its results, nodes and waits. Those are read first, and then
 * the execution again. If it has ended or moved to another graph in between, they are read once more.
 */
class Snapshot {
  readonly #reads: (() => Promise<unknown>)[] = [];
  readonly #taken: Promise<{ execution: ExecutionSummary; parts: PromiseSettledResult<unknown>[] }>;

  constructor(context: Context, execution: ExecutionSummary) {
    // GraphQL calls the resolvers of an object's fields together, so all have been called by the next microtask.
    this.#taken = Promise.resolve().then(async () => {
      snapshots.delete(execution);
      if (this.#reads.length === 0) return { execution, parts: [] };
      const parts = await this.#readParts();
      // If this fails, the fields that did not need it must not fail too, or a new execution's id would be lost.
      const latest = await context.operations.execution(execution.id).catch(() => null);
      // An aborted execution may be about to resume, and subscribers are told of it only once that is decided.
      if (!latest || latest.status === "ABORTED") return { execution, parts };
      const areStale = hasEnded(latest.status) || latest.version !== execution.version;
      return { execution: latest, parts: areStale ? await this.#readParts() : parts };
    });
  }

  async execution(): Promise<ExecutionSummary> {
    return (await this.#taken).execution;
  }

  async part<Value>(read: () => Promise<Value>): Promise<Value> {
    const index = this.#reads.push(read) - 1;
    const part = (await this.#taken).parts[index] as PromiseSettledResult<Value>;
    if (part.status === "rejected") throw part.reason;
    return part.value;
  }

  #readParts(): Promise<PromiseSettledResult<unknown>[]> {
    return Promise.allSettled(this.#reads.map((read) => read()));
  }
}

/** The snapshots that still accept reads. */
const snapshots = new WeakMap<ExecutionSummary, Snapshot>();

function snapshotOf(context: Context, execution: ExecutionSummary): Snapshot {
  const snapshot = snapshots.get(execution) ?? new Snapshot(context, execution);
  snapshots.set(execution, snapshot);
  return snapshot;
}

/** A resolver for one of the fields of an execution that can change until it ends. */
export function changingField<Name extends keyof ExecutionSummary>(
  name: Name,
): (
  execution: ExecutionSummary,
  values: object,
  context: Context,
) => ExecutionSummary[Name] | Promise<ExecutionSummary[Name]> {
  return (execution, _, context) =>
    hasEnded(execution.status)
      ? execution[name]
      : snapshotOf(context, execution)
          .execution()
          .then((latest) => latest[name]);
}

/** Reads a part of an execution, so that it is not newer than the `status` beside it. */
export function readPart<Value>(
  context: Context,
  execution: ExecutionSummary,
  read: () => Promise<Value>,
): Promise<Value> {
  return hasEnded(execution.status) ? read() : snapshotOf(context, execution).part(read);
}
