import { idFault } from "../../../sdk/format/id.js";
import { type Time, toTime } from "../../../sdk/format/time.js";
import { checkedFilter } from "../../../sdk/model/checked-filter.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionQuery } from "../../../sdk/model/filters.js";
import { FIRST_ID, LAST_ID } from "../../store/database.js";
import type { Search } from "../../store/search.js";
import { CLOCK_TOLERANCE_MS } from "./checked-time.js";
import { isId } from "./reads.js";
import type { Services } from "./services.js";

export type SearchDeps = Pick<Services, "clock" | "realTime">;

// An id is made just after the time of creation is read, unless the process stalls or its clock is set back.
const ID_EARLY_MS = 1000;
const ID_LATE_MS = 2 * CLOCK_TOLERANCE_MS;
const TIME_DIGITS = 12;

/** Whether a filter holds a name or id that nothing stored can have, and that the database might refuse. */
export function matchesNothing(filter: {
  namespace?: string;
  workflowId?: string;
  nodeId?: string;
  parentId?: string;
  restartOf?: string;
  executionId?: string;
}): boolean {
  const { namespace, workflowId, nodeId, parentId, restartOf, executionId } = filter;
  const hasBadName = [namespace, workflowId].some(
    (name) => name !== undefined && idFault(name) !== undefined,
  );
  return (
    hasBadName ||
    nodeId?.includes("\0") ||
    [parentId, restartOf, executionId].some((id) => id !== undefined && !isId(id))
  );
}

const completed = (prefix: string, rest: string): string => prefix + rest.slice(prefix.length);

/** The beginning of the ids that are made at this time. */
function prefixAt(time: number): string {
  const digits = Math.min(Math.max(time, 0), 16 ** TIME_DIGITS - 1)
    .toString(16)
    .padStart(TIME_DIGITS, "0");
  return `${digits.slice(0, 8)}-${digits.slice(8)}`;
}

function idRange({ clock, realTime }: SearchDeps, query: Search): Pick<Search, "lowestId" | "highestId"> {
  // Ids follow the real time, and a clock that a test has given does not.
  const { createdAfter, createdBefore } = clock.now === realTime ? query : ({} as Search);
  const bounds = (time: number | undefined, marginMs: number, rest: string): string[] =>
    [query.idPrefix, time !== undefined && prefixAt(time + marginMs)]
      .flatMap((prefix) => (prefix ? completed(prefix, rest) : []))
      .sort();
  return {
    lowestId: bounds(createdAfter, -ID_EARLY_MS, FIRST_ID).at(-1),
    highestId: bounds(createdBefore, ID_LATE_MS, LAST_ID).at(0),
  };
}

function timeIn(name: string, time: Time | undefined): number | undefined {
  try {
    return time === undefined ? undefined : toTime(time);
  } catch (error) {
    throw new MillraceError("BAD_INPUT", `The filter's ${name} ${(error as Error).message}.`);
  }
}

/** Checks a caller's filter. */
export function searchOf(deps: SearchDeps, filter: ExecutionQuery): Search {
  const checked = checkedFilter(filter);
  const query = {
    ...checked,
    ids: checked.ids?.filter(isId),
    createdAfter: timeIn("createdAfter", checked.createdAfter),
    createdBefore: timeIn("createdBefore", checked.createdBefore),
  };
  const isImpossible =
    matchesNothing(query) ||
    !isId(completed(query.idPrefix ?? "", FIRST_ID)) ||
    [query.error, query.idSuffix].some((text) => text?.includes("\0"));
  return isImpossible
    ? { status: [], createdAfter: query.createdAfter, createdBefore: query.createdBefore }
    : { ...query, ...idRange(deps, query) };
}
