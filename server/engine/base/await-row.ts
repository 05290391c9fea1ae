import { isOutage } from "../../store/database-error.js";
import type { ExecutionRow } from "../../store/executions.js";
import { requireExecution } from "./executions.js";
import type { Services } from "./services.js";

export interface AwaitRowDeps extends Pick<Services, "reads" | "watchers"> {
  readonly worker: { owns(id: string): boolean };
}

/** For a read that an outage only delays, because the next poll notifies the watcher again. */
export async function unlessOutage<Value>(read: Promise<Value>): Promise<Value | undefined> {
  try {
    return await read;
  } catch (error) {
    if (isOutage(error)) return undefined;
    throw error;
  }
}

/** Waits until an execution's row passes `isDone`, checked when it ends. If `signal` fires, returns the current row. */
export async function awaitRow(
  deps: AwaitRowDeps,
  id: string,
  isDone: (row: ExecutionRow) => boolean,
  signal?: AbortSignal,
): Promise<ExecutionRow> {
  const watcher = deps.watchers.watch(id, true);
  try {
    // What this server owns has not ended, so there is nothing to read yet.
    if (deps.worker.owns(id)) await watcher.next(signal);
    while (!signal?.aborted) {
      const execution = watcher.finalRow ?? (await unlessOutage(requireExecution(deps, id)));
      if (execution && isDone(execution)) return execution;
      await watcher.next(signal);
    }
    return await requireExecution(deps, id);
  } finally {
    deps.watchers.unwatch(id, watcher);
  }
}
