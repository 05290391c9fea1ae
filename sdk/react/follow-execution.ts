import {
  type ExecutionHandle,
  type ExecutionState,
  type ExecutionSummary,
  mayBeContinued,
  type WorkflowTypes,
} from "../client/index.js";
import { pause } from "../client/network/outage.js";
import { isUnavailable } from "../client/network/transport.js";

const POLL_MS = 2000;

/** One of a generated client's workflows or, untyped, a client. */
export interface ExecutionSource<Types extends WorkflowTypes> {
  get(executionId: string): ExecutionHandle<Types>;
}

/** What a retry, resume, cancel or undo changes in an execution that has ended. */
function aftermathOf({ status, continuedAsId, undo }: ExecutionSummary): string {
  return JSON.stringify([status, continuedAsId, undo]);
}

/** A subscription ends with its execution, so this polls. */
async function awaitChange<Types extends WorkflowTypes>(
  handle: ExecutionHandle<Types>,
  last: ExecutionSummary,
  abortSignal: AbortSignal,
): Promise<void> {
  for (;;) {
    await pause(POLL_MS, abortSignal);
    if (abortSignal.aborted) return;
    const now = await handle
      .summary()
      .catch((error) => (isUnavailable(error) ? last : Promise.reject(error)));
    if (aftermathOf(now) !== aftermathOf(last)) return;
  }
}

/** Like the handle's `watch`, but goes on after an end that a retry, resume, cancel or undo may yet follow. */
export async function* followExecution<Types extends WorkflowTypes, Descendants extends boolean>(
  source: ExecutionSource<Types>,
  executionId: string,
  options: { readonly follow: boolean; readonly descendants: Descendants; readonly abortSignal: AbortSignal },
): AsyncGenerator<ExecutionState<Types, Descendants>, void> {
  const { abortSignal } = options;
  let last: ExecutionState<Types, Descendants> | undefined;
  while (!abortSignal.aborted) {
    for await (last of source.get(last?.id ?? executionId).watch(options)) yield last;
    if (!last || !mayBeContinued(last)) return;
    await awaitChange(source.get(last.id), last, abortSignal);
  }
}
