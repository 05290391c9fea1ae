import { LogLineType } from "./attempts.js";
import { eventType } from "./events.js";
import { locateMessage, MessageType } from "./messages.js";
import { ExecutionStatusType, FailureType, NodeStatusType } from "./statuses.js";

const messageId = { description: "The `messageId` of the message that the node was handling." };
const attempt = { description: "Which attempt, counting from 1." };
const waitId = { description: "The wait's `waitId`." };
const name = { description: "The signal's name." };
const error = { type: FailureType, nullable: true, description: "Why it did not succeed." } as const;

eventType("ExecutionCreated", "The execution was started.");

eventType("ExecutionEnded", "The execution ended.", (t) => ({
  status: t.expose("status", { type: ExecutionStatusType, description: "How it ended." }),
  error: t.expose("error", error),
}));

eventType("ExecutionMoved", "The execution moved to another graph of its workflow.", (t) => ({
  fromVersion: t.exposeString("fromVersion", { description: "The version that it left." }),
  toVersion: t.exposeString("toVersion", { description: "The version that it moved to." }),
  addedBehind: t.exposeIDList("addedBehind", {
    description: "The nodes that were added behind it. They do not run for the messages that had passed.",
  }),
  removedBehind: t.exposeIDList("removedBehind", {
    description: "The nodes behind it that the new graph does not have.",
  }),
  byHand: t.exposeBoolean("byHand", { description: "Whether `upgrade` asked for the move." }),
  fromNodeId: t.exposeID("fromNodeId", {
    nullable: true,
    description: "The node from which `upgrade` runs it again.",
  }),
}));

eventType("NodeStarted", "A node took its first message.");

eventType("NodeEnded", "A node ended.", (t) => ({
  nodeStatus: t.expose("nodeStatus", { type: NodeStatusType, description: "How it ended." }),
  error: t.expose("error", error),
}));

eventType("MessageEmitted", "A node emitted a message. Only callers who may see outputs get these.", (t) => ({
  message: t.field({
    type: MessageType,
    description: "The message.",
    resolve: ({ executionId, cursor, message }) => locateMessage(executionId, cursor, message),
  }),
}));

eventType("ProgressReported", "A step called `ctx.progress`.", (t) => ({
  messageId: t.exposeID("messageId", messageId),
  attempt: t.exposeInt("attempt", attempt),
  workId: t.exposeID("workId", {
    nullable: true,
    description:
      "Set in an attempt's first report. It is the same in every attempt at that piece of work, also after a crash.",
  }),
  data: t.field({
    type: "JSON",
    nullable: true,
    description: "What it reported.",
    resolve: ({ data }) => data,
  }),
}));

eventType(
  "Logged",
  "An attempt that called `ctx.log` is over. Only callers who may see outputs get these.",
  (t) => ({
    messageId: t.exposeID("messageId", messageId),
    attempt: t.exposeInt("attempt", attempt),
    lines: t.field({
      type: [LogLineType],
      description: "Its latest lines.",
      resolve: ({ lines }, _, { budget }) => budget.take([...lines]),
    }),
    dropped: t.exposeInt("dropped", { description: "How many earlier lines were past the limit." }),
  }),
);

eventType("AttemptFailed", "An attempt at a message failed.", (t) => ({
  messageId: t.exposeID("messageId", messageId),
  attempt: t.exposeInt("attempt", attempt),
  failure: t.expose("failure", { type: FailureType, description: "Why it failed." }),
  retryAt: t.expose("retryAt", {
    type: "DateTime",
    nullable: true,
    description: "When the next attempt is due; null if this was the last.",
  }),
}));

eventType("WaitOpened", "A node began to wait for a signal.", (t) => ({
  waitId: t.exposeID("waitId", waitId),
  name: t.exposeString("name", name),
  names: t.exposeStringList("names", {
    description: "All the signals that can answer it. `name` is the first.",
  }),
  expiresAt: t.expose("expiresAt", { type: "DateTime", nullable: true, description: "When it times out." }),
}));

eventType("SignalTaken", "A signal answered a wait.", (t) => ({
  waitId: t.exposeID("waitId", waitId),
  name: t.exposeString("name", name),
  decision: t.exposeString("decision", { description: "What was decided." }),
  data: t.field({
    type: "JSON",
    nullable: true,
    description: "What came with it. Null for a caller who may not see outputs.",
    resolve: ({ data }, _, { access }) => (access.viewer.outputs ? data : null),
  }),
  by: t.exposeString("by", { nullable: true, description: "Who sent it." }),
}));

eventType("WaitTimedOut", "No signal came in time.", (t) => ({
  waitId: t.exposeID("waitId", waitId),
  name: t.exposeString("name", name),
}));

eventType("SignalExpired", "A signal that came early was dropped, as no wait took it in time.", (t) => ({
  name: t.exposeString("name", name),
}));

eventType("SignalRefused", "A signal that was sent in a transaction was refused.", (t) => ({
  name: t.exposeString("name", name),
  code: t.exposeString("code", { description: "The code of the error that its sender would have got." }),
  reason: t.exposeString("reason", { description: "Why it was refused." }),
}));

eventType("ChildStarted", "A node started a sub-workflow.", (t) => ({
  childId: t.exposeID("childId", { description: "The child execution." }),
}));

eventType("IterationEnded", "A loop finished an iteration.", (t) => ({
  messageId: t.exposeID("messageId", messageId),
  iteration: t.exposeInt("iteration", { description: "Which iteration." }),
}));
