import type { Failure, FailureCause } from "../../sdk/model/failure.js";
import type { ExecutionStatus, NodeStatus } from "../../sdk/model/lifecycle.js";
import { builder } from "./builder.js";

export const ExecutionStatusType = builder.enumType("ExecutionStatus", {
  description: "Where an execution stands. It ends once, with one of the last five.",
  values: {
    QUEUED: { description: "Waiting for a slot." },
    RUNNING: { description: "At work." },
    WAITING: { description: "Has nothing to do until a signal, a timer or a child." },
    SUCCESS: { description: "Ended well." },
    FAILURE: { description: "A node failed. `retryNode` goes on from there." },
    TIMED_OUT: { description: "A time limit ran out." },
    CANCELLED: { description: "Cancelled, given up after a crash, or replaced by a restart." },
    ABORTED: { description: "Its server died while it was at work. `resume` goes on from there." },
  } satisfies Record<ExecutionStatus, object>,
});

export const NodeStatusType = builder.enumType("NodeStatus", {
  description: "Where a node stands in one execution.",
  values: {
    PENDING: { description: "No message has reached it yet." },
    RUNNING: { description: "At work." },
    WAITING: { description: "Waiting for a signal, a timer or a child." },
    SUCCESS: { description: "Handled all its input." },
    FAILURE: { description: "A message ran out of attempts." },
    TIMED_OUT: { description: "A time limit ran out." },
    CANCELLED: { description: "Stopped before it had finished." },
    ABORTED: { description: "Its server died while it was at work." },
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
    nodeId: t.exposeID("nodeId", { nullable: true, description: "The node at fault." }),
    stack: t.string({
      nullable: true,
      description: "The stack trace. Null for a caller who may not see stack traces.",
      resolve: ({ stack }, _, { access }) => (access.viewer.stacks ? stack : null),
    }),
  }),
});
