import {
  EXECUTION_STATUSES,
  type ExecutionFilter,
  FAILED_STATUSES,
  type FailureGroup,
} from "millrace/client";
import { links, type Parameters, useRoute } from "../app/routes.js";
import { useWorkflowFilter } from "../workflows/workflow-filter.js";
import { PERIODS } from "./periods.js";

/** A filter that stays the same as time passes, so that it can name a read. */
export interface ListFilter extends ExecutionFilter {
  /** Only those that were created in this many of the latest milliseconds. */
  readonly lastMs?: number;
}

/** The filter to send now. It has no field without a value, which a bulk command would refuse. */
export function filterNow({ lastMs, ...filter }: ListFilter): ExecutionFilter {
  const fields = { ...filter, ...(lastMs && { createdAfter: new Date(Date.now() - lastMs).toISOString() }) };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** What the address asks for, apart from the search box. */
export function useListFilter(): ListFilter {
  const { status: statuses, since = "", from, to, failedAt, error, ...flags } = useRoute().parameters;
  const status = EXECUTION_STATUSES.filter((known) => statuses?.split(",").includes(known));
  const flag = (name: string): true | undefined => flags[name] === "true" || undefined;
  return {
    ...useWorkflowFilter(),
    ...{ failedAt, error, createdAfter: from, createdBefore: to, lastMs: PERIODS.get(since)?.ms },
    ...{ held: flag("held"), paused: flag("paused"), undoBlocked: flag("undoBlocked") },
    status: status.length > 0 ? status : undefined,
    root: flag("children") ? undefined : true,
    continued: flag("continued") ? undefined : false,
  };
}

export function linkToFailures({ nodeId, error, ...address }: FailureGroup, more: Parameters): string {
  return links.executions(address, { status: FAILED_STATUSES.join(), failedAt: nodeId, error, ...more });
}
