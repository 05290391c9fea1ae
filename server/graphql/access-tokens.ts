import { DEFAULT_NAMESPACE } from "../../sdk/format/workflow.js";
import type { AccessToken, AccessTokenRequest } from "../../sdk/model/access-token.js";
import { MillraceError } from "../../sdk/model/errors.js";
import type { Access, Permission } from "./access.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { demand, demandExecution, on } from "./guards.js";
import { workflowAddress } from "./workflow-ids.js";

/** Creates a token, after checking that the caller has every right that the token would grant. */
async function delegate(context: Context, request: AccessTokenRequest): Promise<AccessToken> {
  const { executionId, workflowId, namespace = DEFAULT_NAMESPACE, signals = [] } = request;
  const { viewer } = context.access;
  const use: Permission =
    executionId === undefined
      ? { action: "start", namespace, workflowId }
      : on(await demandExecution(context, executionId), "read");
  await demand(context, { ...use, action: "createAccessToken" });
  await demand(context, use);
  for (const signal of signals) await demand(context, { ...use, action: "signal", signal });
  if (request.cancel) await demand(context, { ...use, action: "cancel" });
  if ((request.outputs && !viewer.outputs) || (request.stacks && !viewer.stacks)) {
    throw new MillraceError("FORBIDDEN", "A token cannot show outputs or stack traces that you may not see.");
  }
  // Only a token's holder lacks `signToken`, and has been refused above.
  const { signToken } = context.access as Required<Access>;
  const { name, ...issued } = await signToken(request, use.namespace as string);
  const details = { ...request, subject: name, expiresAt: issued.expiresAt };
  // The token is returned only after this record is stored.
  await context.operations.recordCommand({
    command: "createAccessToken",
    by: viewer.name,
    namespace: use.namespace ?? null,
    executionId: executionId ?? null,
    details,
  });
  return issued;
}

const AccessTokenType = builder.objectRef<AccessToken>("AccessToken").implement({
  description: "A short-lived credential that a browser can safely hold.",
  fields: (t) => ({
    token: t.exposeString("token", { description: "Send it where a key would go." }),
    expiresAt: t.expose("expiresAt", {
      type: "DateTime",
      description: "When it, and its subscriptions, end.",
    }),
  }),
});

builder.mutationField("createAccessToken", (t) =>
  t.field({
    type: AccessTokenType,
    description: "Makes a token for one execution, or for starting one workflow. Give one of the two.",
    args: {
      executionId: t.arg.id({ description: "The holder may watch it, its successors and its children." }),
      workflowId: t.arg.id({
        description: "The holder may start it, and watch what was started under the same `subject`.",
      }),
      namespace: t.arg.string({ description: "The workflow's namespace. The default is `default`." }),
      signals: t.arg.stringList({ description: "The names of the signals that the holder may send." }),
      cancel: t.arg.boolean({ description: "The holder may cancel what it may watch." }),
      outputs: t.arg.boolean({ description: "Show the input and what passes between nodes." }),
      stacks: t.arg.boolean({ description: "Show stack traces." }),
      subject: t.arg.string({
        description: "The one person who will hold it. The default is a random name.",
      }),
      expiresInSeconds: t.arg.int({ description: "The default is 15 minutes, and the maximum is a day." }),
    },
    resolve: (_, request, context) => delegate(context, workflowAddress(given(request))),
  }),
);
