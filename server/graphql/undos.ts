import type { Undo, UndoSummary } from "../../sdk/model/execution.js";
import type { UndoStatus } from "../../sdk/model/lifecycle.js";
import { builder } from "./builder.js";
import { connectionType } from "./connection.js";
import { FailureType } from "./statuses.js";

const UndoStatusType = builder.enumType("UndoStatus", {
  description: "The state of an execution's undo, or of one step's.",
  values: {
    PENDING: { description: "Not begun. An execution's waits for `undo`, for a retry or for its parent." },
    RUNNING: { description: "Under way, which includes the delays between attempts." },
    HELD: { description: "No live worker has the code of an undo. `blockedBy` says which." },
    FAILED: { description: "An undo failed its last attempt. `undo` tries again." },
    DONE: { description: "Undone." },
    SKIPPED: { description: "Given up, by `cancel` with `undo: false`." },
  } satisfies Record<UndoStatus, object>,
});

export const UndoSummaryType = builder.objectRef<UndoSummary>("UndoSummary").implement({
  description: "The undo of an execution. It counts one undo for each message of a step, and for each child.",
  fields: (t) => ({
    status: t.expose("status", { type: UndoStatusType, description: "How far it has come." }),
    total: t.exposeInt("total", { description: "How many undos it has. It is 0 until it has begun." }),
    done: t.exposeInt("done", { description: "How many are done." }),
    failed: t.exposeInt("failed", { description: "How many have failed their last attempt." }),
  }),
});

const UndoType = builder.objectRef<Undo>("Undo").implement({
  description: "The undo of one message at one step, or of one child.",
  fields: (t) => ({
    nodeId: t.exposeID("nodeId", { description: "The step, or the node that started the child." }),
    status: t.expose("status", {
      type: UndoStatusType,
      description: "`PENDING`, `HELD`, `FAILED` or `DONE`.",
    }),
    undoes: t.string({
      nullable: true,
      description: "The step's idempotency key. Null for a child, and for a caller who may not see outputs.",
      resolve: ({ undoes }, _, { access }) => (access.viewer.outputs ? undoes : null),
    }),
    childId: t.exposeID("childId", { nullable: true, description: "The child's first execution." }),
    attempts: t.exposeInt("attempts", {
      description: "How many attempts have been recorded since it was last begun.",
    }),
    error: t.expose("error", {
      type: FailureType,
      nullable: true,
      description: "Why its last attempt failed, or why it is held.",
    }),
    retryAt: t.expose("retryAt", {
      type: "DateTime",
      nullable: true,
      description: "When its next attempt is due.",
    }),
  }),
});

export const UndoConnectionType = connectionType(UndoType, { counted: false });
