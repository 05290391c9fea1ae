import { type Duration, toMilliseconds } from "../../../sdk/format/duration.js";
import { quote } from "../../../sdk/format/problem.js";
import { toTime } from "../../../sdk/format/time.js";
import type { Tags } from "../../../sdk/model/execution.js";
import type { ExecutionFilter } from "../../../sdk/model/filters.js";
import { parseName } from "../terminal/wording.js";

export interface FilterFlags extends Omit<ExecutionFilter, "workflowId" | "key" | "tags"> {
  readonly workflow?: string;
  readonly executionKey?: string;
  readonly tag?: Tags;
  readonly createdAfter?: string;
  readonly createdBefore?: string;
}

/** The filter that the flags ask for. It has only the fields that were given. */
export function filterOf(flags: FilterFlags): ExecutionFilter {
  const { status, ids, idPrefix, idSuffix, failedAt, error, held, paused, root, continued, undoBlocked } =
    flags;
  const fields = {
    ...workflowOf(flags),
    ...{ status, ids, idPrefix, idSuffix, failedAt, error, held, paused, root, continued, undoBlocked },
    key: flags.executionKey,
    tags: flags.tag,
    createdAfter: timeOf("--created-after", flags.createdAfter),
    createdBefore: timeOf("--created-before", flags.createdBefore),
  } satisfies Record<keyof ExecutionFilter, unknown>;
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function workflowOf(flags: FilterFlags): Record<"workflowId" | "namespace", string | undefined> {
  if (flags.workflow === undefined) return { workflowId: undefined, namespace: flags.namespace };
  const { workflowId, namespace = flags.namespace } = parseName(flags.workflow);
  if (flags.namespace !== undefined && flags.namespace !== namespace)
    throw new Error(`The workflow ${quote(flags.workflow)} is not in --namespace ${quote(flags.namespace)}.`);
  return { workflowId, namespace };
}

/** A duration means that long ago. */
function timeOf(flag: string, text: string | undefined): Date | undefined {
  if (text === undefined) return undefined;
  try {
    return new Date(/^\d{4}-/.test(text) ? toTime(text) : Date.now() - toMilliseconds(text as Duration));
  } catch (cause) {
    throw new Error(
      `${flag} ${quote(text)} is not a time. Give a date, a time with its zone such as 2030-01-31T09:00:00Z, or how long ago, such as 2h.`,
      { cause },
    );
  }
}
