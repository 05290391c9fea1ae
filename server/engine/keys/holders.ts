import { quote } from "../../../sdk/format/problem.js";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { KeyAddress } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { requireKey } from "../../../sdk/model/keys-and-tags.js";
import type { ExecutionRow } from "../../store/executions.js";
import { type KeyRow, type KeyState, keyIdOf } from "../../store/keys.js";
import { latestOf } from "../base/executions.js";
import type { Services } from "../base/services.js";

/** A key may be part of an input, so the message does not quote it. */
export function alreadyRunning(workflowId: string, holderId: string): MillraceError {
  const message = `Execution ${holderId} of workflow ${quote(workflowId)} holds this key, until it has ended and its undo is over.`;
  return new MillraceError("ALREADY_RUNNING", message, { holderId });
}

export function keyInTransaction(): MillraceError {
  return new MillraceError(
    "UNAVAILABLE",
    "A transaction that is still open has a start with this key. Try again.",
  );
}

export function keyIdAt({ workflowId, namespace = DEFAULT_NAMESPACE, key }: KeyAddress): string {
  return keyIdOf({ namespace, workflowId }, requireKey(key));
}

/** The latest execution with a key, if one is stored. */
export async function latestByKey(
  deps: Pick<Services, "reads">,
  address: KeyAddress,
): Promise<ExecutionRow | undefined> {
  const { latestId } = await deps.reads.key(keyIdAt(address));
  return latestId === null ? undefined : latestOf(deps, latestId);
}

/** A key's row once this execution is its latest. The execution must not begin until `earlierId` has let go of it. */
export function keyPassedTo(executionId: string, { id, holders }: KeyState): KeyRow {
  const last = holders[0]?.outlastsOrigin ? holders[0] : holders.at(-1);
  return { id, executionId, earlierId: last?.id ?? null };
}

/** What an execution awaits that has been given a key in this way. */
export function awaitedAfter({ earlierId }: KeyRow): {
  awaits: "predecessor" | "time";
  awaitedId: string | null;
} {
  return { awaits: earlierId === null ? "time" : "predecessor", awaitedId: earlierId };
}
