import type { SignalRequest } from "../../sdk/model/backend.js";
import type { SignalReceipt } from "../../sdk/model/execution.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { ExecutionType } from "./executions.js";
import { demandExecution } from "./guards.js";
import { scopedKey } from "./secrets.js";
import { plainWaitId } from "./waits.js";

async function signal(context: Context, request: SignalRequest): Promise<SignalReceipt> {
  const { viewer } = context.access;
  await demandExecution(context, request.executionId, "signal", request.name);
  const scoped = {
    ...request,
    idempotencyKey: await scopedKey(context, request.idempotencyKey),
    // A request id is random, and must still match when the call is repeated with a renewed token.
    requestId: await scopedKey(context, request.requestId, context.access.idempotencyScope && "request id"),
    by: viewer.name ?? undefined,
  };
  return context.operations.signal(scoped, viewer);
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
      description: "The execution that took it: the one addressed or, if that was continued, its successor.",
      resolve: ({ executionId }, _, context) => demandExecution(context, executionId),
    }),
    expiresAt: t.expose("expiresAt", {
      type: "DateTime",
      nullable: true,
      description: "When an early signal expires. Null if it never does, or if its timer has not started.",
    }),
  }),
});

builder.mutationField("signal", (t) =>
  t.field({
    type: SignalReceiptType,
    description: "Answers a node that waits for a signal, or keeps the answer for one that has yet to wait.",
    args: {
      executionId: t.arg.id({ required: true, description: "The execution to send it to." }),
      name: t.arg.string({ required: true, description: "The signal's name." }),
      nodeId: t.arg.id({ description: "Needed only when several nodes wait for that name." }),
      decision: t.arg.string({ description: "The default is `approve`." }),
      data: t.arg({ type: "JSON", description: "What comes with it. It must fit the signal's schema." }),
      waitId: t.arg.id({ description: "The `id` or `waitId` of the only wait that it may answer." }),
      idempotencyKey: t.arg.string({
        description: "A repeat returns the first receipt. Never refused as a double submit.",
      }),
      requestId: t.arg.string({
        description:
          "A repeat returns the first receipt, but a new one can still be refused as a double submit.",
      }),
    },
    resolve: (_, { data, waitId, ...options }, context) =>
      signal(context, { ...given(options), data, waitId: plainWaitId(waitId ?? undefined) }),
  }),
);
