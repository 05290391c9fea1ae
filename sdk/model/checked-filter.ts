import { offer, quote } from "../format/problem.js";
import type { Time } from "../format/time.js";
import { MillraceError } from "./errors.js";
import type { Tags } from "./execution.js";
import type { ExecutionFilter, ExecutionQuery } from "./filters.js";
import { requireKey, requireTags } from "./keys-and-tags.js";
import { EXECUTION_STATUSES } from "./lifecycle.js";

/** A filter whose values are in the form in which they are sent and stored. */
export interface CheckedQuery extends Omit<ExecutionQuery, "key" | "tags"> {
  readonly key?: string;
  readonly tags?: Tags;
}

const MAX_IDS = 1000;

type Check<Value> = (value: never, name: string) => Value;

function refuse(message: string): never {
  throw new MillraceError("BAD_INPUT", message);
}

const text = (value: unknown, name: string): string =>
  typeof value === "string" ? value : refuse(`The filter's ${name} must be text.`);

const partOfId = (value: unknown, name: string): string =>
  text(value, name).toLowerCase() || refuse(`The filter's ${name} is empty.`);

const ids = (value: unknown, name: string): string[] =>
  Array.isArray(value) && value.length <= MAX_IDS
    ? value.map((id) => partOfId(id, name))
    : refuse(`The filter's ids must be a list of at most ${MAX_IDS}.`);

const flag = (value: unknown, name: string): boolean =>
  typeof value === "boolean" ? value : refuse(`The filter's ${name} must be true or false.`);

/** JSON would make null of these. The server checks the rest. */
const time = (value: Time | null, name: string): Time =>
  value === null || JSON.stringify(value) === "null" ? refuse(`The filter's ${name} is not a time.`) : value;

/** A tag without a value must not be left out, or a search for one customer would find them all. */
function tags(value: object): Tags {
  const wanted = requireTags(value);
  const missing = Object.keys(value).find((name) => !Object.hasOwn(wanted, name));
  return missing === undefined ? wanted : refuse(`The tag ${quote(missing)} in the filter has no value.`);
}

function status(value: NonNullable<ExecutionFilter["status"]>): ExecutionFilter["status"] {
  if (!Array.isArray(value)) refuse("The filter's status must be a list.");
  const unknown = value.find((each) => !EXECUTION_STATUSES.includes(each));
  if (unknown === undefined) return value;
  return refuse(`There is no status ${quote(String(unknown))}${offer(String(unknown), EXECUTION_STATUSES)}`);
}

const CHECKS: { readonly [Name in keyof ExecutionQuery]-?: Check<CheckedQuery[Name]> } = {
  namespace: text,
  workflowId: text,
  status,
  key: requireKey,
  tags,
  idPrefix: partOfId,
  idSuffix: partOfId,
  ids,
  createdAfter: time,
  createdBefore: time,
  failedAt: text,
  error: text,
  held: flag,
  paused: flag,
  root: flag,
  continued: flag,
  undoBlocked: flag,
  within: (value) => value,
  parentId: text,
  restartOf: text,
};

/** It refuses a field that it does not know, which would otherwise widen the filter. */
export function checkedFilter(filter: ExecutionQuery): CheckedQuery {
  const entries = Object.entries(filter).flatMap(([name, value]) => {
    if (!Object.hasOwn(CHECKS, name))
      refuse(`A filter has no field ${quote(name)}${offer(name, Object.keys(CHECKS))}`);
    return value === undefined ? [] : [[name, CHECKS[name as keyof ExecutionQuery](value as never, name)]];
  });
  return Object.fromEntries(entries);
}

/** For a command that changes what it finds. A value that is missing by mistake must not make it act on everything. */
export function checkedBulkFilter(filter: ExecutionQuery): CheckedQuery {
  if (typeof filter !== "object" || filter === null) refuse("The filter must be an object.");
  const missing = Object.entries(filter).find(([name, value]) => value === undefined && name !== "within");
  if (missing) refuse(`The filter's ${missing[0]} has no value.`);
  const checked = checkedFilter(filter);
  return checked.tags && Object.keys(checked.tags).length === 0
    ? refuse("The filter's tags are empty.")
    : checked;
}
