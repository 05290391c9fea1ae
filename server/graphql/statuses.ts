import type { Failure, FailureCause } from "../../sdk/model/failure.js";
import type { ExecutionStatus, NodeStatus } from "../../sdk/model/lifecycle.js";
import { builder } from "./builder.js";

export const ExecutionStatusType = builder.enumType("ExecutionStatus", {
  description:
    "The status of an execution. QUEUED, RUNNING and WAITING can change; the others mean that it has ended.",
  values: {
    QUEUED: { description: "Waiting for a slot." },
    RUNNING: { description: "Running." },
    WAITING: { description: "Idle until it is woken by a signal, a timer or a child." },
    SUCCESS: { description: "Ended successfully." },
    FAILURE: { description: "A node failed. `retryNode` continues from there." },
    TIMED_OUT: { description: "A time limit ran out." },
    CANCELLED: { description: "Cancelled, also after a crash, or replaced by a restart." },
    ABORTED: { description: "Its server died while it was running. `resume` continues from there." },
  } satisfies Record<ExecutionStatus, object>,
});

export const NodeStatusType = builder.enumType("NodeStatus", {
  description: "The status of a node in one execution.",
  values: {
    PENDING: { description: "No message has reached it yet." },
    RUNNING: { description: "Running." },
    WAITING: { description: "Waiting for a signal, a timer or a child." },
    SUCCESS: { description: "Handled all its input." },
    FAILURE: { description: "The last attempt at a message failed." },
    TIMED_OUT: { description: "A time limit ran out." },
    CANCELLED: { description: "Stopped before it had finished." },
    ABORTED: { description: "Its server died while it was running." },
    SKIPPED: { description: "Ended without any message reaching it." },
    UPSTREAM_FAILED: { description: "A node before it failed." },
  } satisfies Record<NodeStatus, object>,
});

const FailureCauseType = builder.objectRef<FailureCause>("FailureCause").implement({
  description: "An error that led to another: its `cause`, or one of its inner `errors`.",
  fields: (t) => ({
    message: t.exposeString("message", { description: "The error's message." }),
    name: t.exposeString("name", { description: "The error's name, such as `TypeError`." }),
    code: t.exposeString("code", {
      nullable: true,
      description: "The error's code, such as `ECONNREFUSED`.",
    }),
  }),
});

export const FailureType = builder.objectRef<Failure>("Failure").implement({
  description: "Why an attempt, a node or an execution failed.",
  fields: (t) => ({
    message: t.exposeString("message", { description: "The error's message." }),
    name: t.exposeString("name", { description: "The error's name, such as `TypeError`." }),
    code: t.exposeString("code", {
      nullable: true,
      description: "The error's code, such as `ECONNREFUSED`.",
    }),
    causes: t.field({
      type: [FailureCauseType],
      description: "Its causes, outermost first. Empty for a caller who may not see stack traces.",
      resolve: ({ causes }, _, { access }) => (access.viewer.stacks ? causes : []),
    }),
    nodeId: t.exposeID("nodeId", { nullable: true, description: "The node that caused it." }),
    stack: t.string({
      nullable: true,
      description: "The stack trace. Null for a caller who may not see stack traces.",
      resolve: ({ stack }, _, { access }) => (access.viewer.stacks ? stack : null),
    }),
  }),
});
