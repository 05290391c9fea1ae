import { type JsonObject, stringifyJson } from "../../../sdk/format/json.js";
import { metadataOf } from "../../nodes/message.js";
import { type Remainder, setOnEndAttempts } from "../../store/endings.js";
import { requireExecution, summaryOf } from "../base/executions.js";
import type { CallRequest } from "./action-calls.js";
import { type Ending, type EndingDeps, persistently } from "./ending.js";

const NODE_ID = "$onEnd";
const NOTHING_LEFT: Remainder = { dueAt: null, isHeld: false };

/** Makes one attempt at an execution's `onEnd`, of which `failedAttempts` have been made, unless its undo can still progress. */
export async function runOnEnd(deps: EndingDeps, ending: Ending, failedAttempts: number): Promise<Remainder> {
  const { db, clock, telemetry } = deps;
  const { claim, execution, code, calls, crashLoop } = ending;
  const { status, error, undo, key, tags } = summaryOf(await requireExecution(deps, execution.id));
  if (calls.isHalted) return { dueAt: clock.now(), isHeld: false };
  if (undo?.status === "RUNNING") return NOTHING_LEFT;
  if (!code.isLoaded) {
    telemetry.endingHeld(execution, "An onEnd");
    return { dueAt: null, isHeld: true };
  }

  const { id, priority, metadata } = execution;
  const envelope = {
    id,
    traceId: id,
    priority,
    timestamp: clock.now(),
    metadata: metadataOf(metadata ?? {}),
  };
  const payload = stringifyJson({ status, error, undo, key, tags } as unknown as JsonObject);
  const read: CallRequest["read"] = async () => ({
    message: { envelope, payload },
    input: await ending.input(),
  });
  const attempt = failedAttempts + 1;
  const action = code.onEnd;
  // The newest graph may no longer have one.
  const called = !action
    ? "done"
    : crashLoop
      ? { failure: { ...crashLoop, nodeId: NODE_ID }, retryAt: null }
      : await calls.whileActive(() =>
          calls.call(execution, { action, nodeId: NODE_ID, key: `${id}-end`, attempt, read }),
        );
  if (called === "cutOff") return { dueAt: clock.now(), isHeld: false };
  const dueAt = called === "done" ? null : called.retryAt;
  if (called !== "done" && dueAt === null) telemetry.onEndFailed(execution, called.failure);
  await persistently(ending, () => setOnEndAttempts(db, claim, dueAt === null ? null : attempt));
  return { dueAt, isHeld: false };
}
