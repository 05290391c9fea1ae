import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { ExecutionState } from "../../store/commit.js";
import { isOutage, withoutParameters } from "../../store/database-error.js";
import type { Services } from "../base/services.js";
import type { CommitSource } from "./committer.js";

// The database refuses this server, or lacks something that every execution needs.
const GENERAL_STATE = /^(0A|28|3[DF]|42)/;
const AFTER_EVERY_ROW = 2 ** 31 - 1;

const UNREADABLE: StoredFailure = {
  name: "InternalError",
  message: "What is stored of this execution cannot be read. The server's log has the cause.",
  nodeId: null,
  stack: null,
};

export type UnreadableDeps = Pick<Services, "clock" | "reads" | "telemetry" | "wakeups">;

/** Whether a failed restore is due to the execution itself, and not to something that holds up all. */
export function isUnreadable(error: unknown): boolean {
  const { code } = (withoutParameters(error) ?? {}) as { code?: unknown };
  return !isOutage(error) && !GENERAL_STATE.test(String(code));
}

/** Reads none of its inbox's rows, which may be what cannot be read. */
export async function hasCancelRequest({ reads }: UnreadableDeps, id: string): Promise<boolean> {
  return (await reads.inbox({ id, after: AFTER_EVERY_ROW })).cancelRequested;
}

/** The part of a commit that ends a claimed execution without its ever having had a run. */
export function endUnreadable(
  { clock, telemetry, wakeups }: UnreadableDeps,
  id: string,
  status: "FAILURE" | "CANCELLED",
  onEnded: () => void,
): CommitSource {
  const state: ExecutionState = {
    id,
    status,
    error: status === "FAILURE" ? UNREADABLE : null,
    endedAt: clock.now(),
    needsCleanup: true,
    owner: null,
    wakeAt: null,
    wakeNow: false,
    inboxCount: 0,
    pendingBytes: 0,
    continuedAsId: null,
    undoId: null,
  };
  const confirm = (): void => {
    onEnded();
    // Its row may be what cannot be read.
    telemetry.runEnded({ id, namespace: "", workflowId: "" }, status, undefined);
    wakeups.emit("changed", id, true);
    wakeups.emit("slotsChanged");
    wakeups.emit("cleanupDue");
  };
  const refuse = (error: unknown): void => telemetry.unreadable(id, error);
  return { takePart: () => ({ bytes: 0, addTo: (writes) => writes.states.push(state), confirm, refuse }) };
}
