import { isRecord, type JsonObject } from "../../sdk/format/json.js";
import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type { IF_RUNNING, StartRequest } from "../../sdk/model/backend.js";
import type { Sender } from "../../sdk/model/commands.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { ExecutionSummary, TagValues } from "../../sdk/model/execution.js";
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
  if (
    tokenSubject !== undefined &&
    (request.priority || request.metadata || request.tags || request.startAt !== undefined)
  ) {
    throw new MillraceError(
      "FORBIDDEN",
      "An access token cannot set an execution's priority, metadata, tags or startAt.",
    );
  }
  const idempotencyKey = await scopedKey(context, request.idempotencyKey);
  const by = viewer.name ?? undefined;
  const sender: Sender = {
    name: viewer.name,
    demand: (other, action = "cancel") => demand(context, on(other as ExecutionSummary, action)),
  };
  const execution = await context.operations.start(
    { ...request, ...context.trace, idempotencyKey, by, tokenSubject },
    sender,
  );
  // The answer may be an earlier execution, which may be someone else's.
  if (execution.startedBy === viewer.name || (await context.access.allows(on(execution, "read"))))
    return execution;
  throw new MillraceError("FORBIDDEN", "Someone else has used that idempotency key.");
}

const IfRunningType = builder.enumType("IfRunning", {
  description: "What a start does if another execution holds its key.",
  values: {
    REFUSE: { value: "refuse", description: "It is refused with `ALREADY_RUNNING`." },
    USE: { value: "use", description: "It returns the holder, and starts nothing." },
    REPLACE: { value: "replace", description: "It cancels the holder, and begins after the undo of that." },
  } as const satisfies Record<Uppercase<(typeof IF_RUNNING)[number]>, object>,
});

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
      tags: t.arg({ type: "JSON", description: "An object: tags that are added to the workflow's own." }),
      startAt: t.arg({ type: "DateTime", description: "It is queued until then, and holds no slot." }),
      ifRunning: t.arg({
        type: IfRunningType,
        description: "For a workflow with a key. The default is `REFUSE`.",
      }),
    },
    resolve: (_, { input, metadata, tags, ...options }, context) =>
      start(context, {
        ...workflowAddress(given(options)),
        input,
        metadata: asMetadata(metadata ?? undefined),
        tags: (tags ?? undefined) as TagValues | undefined,
      }),
  }),
);
