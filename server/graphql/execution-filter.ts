import type { ExecutionFilter } from "../../sdk/model/filters.js";
import { builder, given } from "./builder.js";
import type { Context } from "./context.js";
import { demandOutputs } from "./guards.js";
import { ExecutionStatusType } from "./statuses.js";
import { workflowAddress } from "./workflow-ids.js";

export const ExecutionFilterType = builder.inputType("ExecutionFilter", {
  description:
    "Which executions. Every field that is set must match. With `false`, a flag selects the others.",
  fields: (t) => ({
    namespace: t.string({ description: "Only those in this namespace." }),
    workflowId: t.id({ description: "Only those of this workflow." }),
    status: t.field({ type: [ExecutionStatusType], description: "Only those with one of these statuses." }),
    key: t.string({ description: "Only those with this key." }),
    tags: t.field({ type: "JSON", description: "An object: only those that have all of these tags." }),
    idPrefix: t.string({ description: "Only those whose id begins with this." }),
    idSuffix: t.string({ description: "Only those whose id ends with this. It uses no index." }),
    ids: t.idList({ description: "Only these, of which there may be 1,000." }),
    createdAfter: t.field({ type: "DateTime", description: "Only those created at this time or later." }),
    createdBefore: t.field({ type: "DateTime", description: "Only those created before this time." }),
    failedAt: t.id({ description: "Only those whose error names this node." }),
    error: t.string({
      description: "Only those whose error has this name, or is the `error` of this `FailureGroup`.",
    }),
    held: t.boolean({ description: "Only those that are held." }),
    paused: t.boolean({ description: "Only those that are paused." }),
    root: t.boolean({ description: "Only those that are not children." }),
    continued: t.boolean({ description: "Only those that have a successor." }),
    undoBlocked: t.boolean({ description: "Only those whose undo has failed or is held." }),
  }),
});

export type FilterInput = typeof ExecutionFilterType.$inferInput;

export const filterArgument = builder.args((t) => ({
  filter: t.field({ type: ExecutionFilterType, description: "Without it, all that the caller may see." }),
}));

/** Keys and tags come from inputs, so a caller who may not see those may not search by them either. */
export function filterOf(context: Context, filter: FilterInput | null | undefined): ExecutionFilter {
  const wanted = workflowAddress(given(filter ?? {})) as ExecutionFilter;
  if ((wanted.key ?? wanted.tags) !== undefined) demandOutputs(context);
  return wanted;
}
