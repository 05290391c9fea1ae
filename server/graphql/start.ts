import { isRecord, type JsonObject } from "../../sdk/format/json.js";
import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type { StartRequest } from "../../sdk/model/backend.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../sdk/model/execution.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { ExecutionType } from "./executions.js";
import { demand, on } from "./guards.js";
import { scopedKey } from "./secrets.js";
import { workflowAddress } from "./workflow-ids.js";

async function start(context: Context, request: StartRequest): Promise<ExecutionSummary> {
  const { workflowId, namespace = DEFAULT_NAMESPACE } = request;
  const { viewer, tokenSubject } = context.access;
  await demand(context, { action: "start", namespace, workflowId });
  if (tokenSubject !== undefined && (request.priority || request.metadata)) {
    throw new MillraceError("FORBIDDEN", "An access token cannot set an execution's priority or metadata.");
  }
  const idempotencyKey = await scopedKey(context, request.idempotencyKey);
  const by = viewer.name ?? undefined;
  const execution = await context.operations.start({ ...request, idempotencyKey, by, tokenSubject });
  // A repeated key returns the earlier execution, which may be someone else's.
  if (execution.startedBy === viewer.name || (await context.access.allows(on(execution, "read"))))
    return execution;
  throw new MillraceError("FORBIDDEN", "Someone else has used that idempotency key.");
}

function asMetadata(value: unknown): JsonObject | undefined {
  if (value === undefined || isRecord(value)) return value as JsonObject;
  const message = "metadata must be a JSON object.";
  throw new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "metadata" }] });
}

builder.mutationField("start", (t) =>
  t.field({
    type: ExecutionType,
    description:
      "Starts a workflow's current version. Select `awaitEnd` to get the outcome in the same request.",
    args: {
      workflowId: t.arg.id({ required: true, description: "The workflow to start." }),
      input: t.arg({
        type: "JSON",
        description: "The first message's payload. It must fit the input schema.",
      }),
      namespace: t.arg.string({ description: "The workflow's namespace. The default is `default`." }),
      idempotencyKey: t.arg.string({
        description:
          "A key already used for this workflow returns that execution. A token's holder has its own keys.",
      }),
      priority: t.arg.int({ description: "Higher ones leave the queue first. The default is 0." }),
      metadata: t.arg({ type: "JSON", description: "An object: the first message's metadata." }),
    },
    resolve: (_, { input, metadata, ...options }, context) =>
      start(context, {
        ...workflowAddress(given(options)),
        input,
        metadata: asMetadata(metadata ?? undefined),
      }),
  }),
);
