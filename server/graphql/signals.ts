import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type { KeySignalRequest, SignalRequest } from "../../sdk/model/backend.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { ExecutionSummary, KeySignalReceipt, SignalReceipt } from "../../sdk/model/execution.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { keyArguments } from "./execution-queries.js";
import { ExecutionType } from "./executions.js";
import { demand, demandExecution, on } from "./guards.js";
import { scopedKey } from "./secrets.js";
import { plainWaitId } from "./waits.js";
import { workflowAddress } from "./workflow-ids.js";

type Signal = Omit<SignalRequest, "executionId">;

/** The request as this caller's. */
async function fromCaller<Request extends Signal>(context: Context, request: Request): Promise<Request> {
  return {
    ...request,
    waitId: plainWaitId(request.waitId),
    idempotencyKey: await scopedKey(context, request.idempotencyKey),
    // A request id is random, and must still match when the call is repeated with a renewed token.
    requestId: await scopedKey(context, request.requestId, context.access.idempotencyScope && "request id"),
    by: context.access.viewer.name ?? undefined,
  };
}

async function signal(context: Context, request: SignalRequest): Promise<SignalReceipt> {
  await demandExecution(context, request.executionId, "signal", request.name);
  return context.operations.signal(await fromCaller(context, request), {
    name: context.access.viewer.name,
    demand: (descendant) => demand(context, on(descendant as ExecutionSummary, "signal", request.name)),
  });
}

/** The refusal is the same with an execution and without, so that it does not tell which keys are in use. */
async function signalByKey(context: Context, request: KeySignalRequest): Promise<KeySignalReceipt> {
  const { workflowId, namespace = DEFAULT_NAMESPACE, name } = request;
  const { access } = context;
  return context.operations.signalByKey(await fromCaller(context, request), {
    name: access.viewer.name,
    async demand(execution) {
      const permission = {
        action: "signal",
        namespace,
        workflowId: execution?.workflowId ?? workflowId,
        execution: execution ?? undefined,
        signal: name,
      } as const;
      if (!(await access.allowsOrThrows(permission)))
        throw new MillraceError("FORBIDDEN", "You are not allowed to send that signal to this key.");
    },
  });
}

const SignalOutcomeType = builder.enumType("SignalOutcome", {
  description: "What happened to a signal.",
  values: {
    ACCEPTED: { description: "A waiting node took it." },
    QUEUED: { description: "It is kept for the node's next wait." },
  },
});

const SignalReceiptType = builder.objectRef<SignalReceipt>("SignalReceipt").implement({
  description: "Confirms that a signal has been stored.",
  fields: (t) => ({
    outcome: t.expose("outcome", { type: SignalOutcomeType, description: "What happened to it." }),
    executionId: t.exposeID("executionId", { description: "The id of `execution`." }),
    execution: t.field({
      type: ExecutionType,
      description: "The execution that took it: the one addressed, its successor or a descendant.",
      resolve: ({ executionId }, _, context) => demandExecution(context, executionId),
    }),
    expiresAt: t.expose("expiresAt", {
      type: "DateTime",
      nullable: true,
      description: "When an early signal expires. Null if it never does, or if its timer has not started.",
    }),
  }),
});

const KeySignalReceiptType = builder.objectRef<KeySignalReceipt>("KeySignalReceipt").implement({
  description: "Confirms that a signal to a key has been stored.",
  fields: (t) => ({
    outcome: t.expose("outcome", { type: SignalOutcomeType, description: "What happened to it." }),
    executionId: t.exposeID("executionId", {
      nullable: true,
      description: "The execution that took it. Null if the key has none yet, and it is kept for the first.",
    }),
    expiresAt: t.expose("expiresAt", {
      type: "DateTime",
      nullable: true,
      description: "When it expires, if that is known.",
    }),
  }),
});

const signalArguments = builder.args((t) => ({
  name: t.string({ required: true, description: "The signal's name." }),
  nodeId: t.id({ description: "Needed only while several nodes have a wait open for that name." }),
  decision: t.string({ description: "The default is `approve`." }),
  data: t.field({ type: "JSON", description: "What comes with it. It must fit the signal's schema." }),
  waitId: t.id({ description: "The `id` or `waitId` of the only wait that it may answer." }),
  idempotencyKey: t.string({
    description: "A repeat returns the first receipt. Never refused as a double submit.",
  }),
  requestId: t.string({
    description: "A repeat returns the first receipt, but a new one can still be refused as a double submit.",
  }),
}));

builder.mutationFields((t) => ({
  signal: t.field({
    type: SignalReceiptType,
    description:
      "Answers a node that waits for a signal, or keeps the answer for one that has yet to wait. If the workflow has no such node, it answers the descendant that is waiting.",
    args: {
      executionId: t.arg.id({ required: true, description: "The execution to send it to." }),
      ...signalArguments,
    },
    resolve: (_, { data, ...options }, context) => signal(context, { ...given(options), data }),
  }),
  signalByKey: t.field({
    type: KeySignalReceiptType,
    description:
      "The same for the latest execution with a key. Its `idempotencyKey` counts across all that have the key.",
    args: {
      ...keyArguments,
      ...signalArguments,
      keepForMs: t.arg.float({
        description: "If the key has no stored execution, keep the signal this long for its first.",
      }),
    },
    resolve: (_, { data, ...options }, context) =>
      signalByKey(context, { ...workflowAddress(given(options)), data }),
  }),
}));
