import { compileSchedule } from "../../../sdk/format/cron.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionQuery } from "../../../sdk/model/filters.js";
import type { Activity, FailureGroup, NextTick, SharedLimit } from "../../../sdk/model/statistics.js";
import { searching } from "../../store/database.js";
import { countActivity, countFailures } from "../../store/execution-counts.js";
import { countRequests } from "../../store/permits.js";
import { toDateTime } from "../base/date-time.js";
import { pageSize } from "../base/paging.js";
import { type SearchDeps, searchOf } from "../base/search.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

interface Deps extends SearchDeps, Pick<Services, "db"> {
  readonly catalog: Catalog;
}

const USUAL_PARTS = 24;
const MAX_PARTS = 200;

export async function failureGroups(
  deps: Deps,
  query: ExecutionQuery,
  first?: number,
): Promise<FailureGroup[]> {
  const [search, limit] = [searchOf(deps, query), pageSize({ first })];
  const groups = await searching(deps.db, (tx) => countFailures(tx, search, limit));
  return groups.map((group) => ({ ...group, lastAt: toDateTime(group.lastAt) }));
}

export async function activityOf(
  deps: Deps,
  query: ExecutionQuery,
  parts: number = USUAL_PARTS,
): Promise<Activity[]> {
  const search = searchOf(deps, { ...query, createdBefore: query.createdBefore ?? deps.clock.now() + 1 });
  const { createdAfter: from, createdBefore: to } = search as Required<typeof search>;
  if (!(from < to))
    throw new MillraceError(
      "BAD_INPUT",
      "The filter needs a createdAfter that is before its createdBefore, or in the past.",
    );
  if (!(Number.isInteger(parts) && parts >= 1 && parts <= MAX_PARTS))
    throw new MillraceError("BAD_INPUT", `parts must be from 1 to ${MAX_PARTS}.`);
  const stepMs = (to - from) / parts;
  const counts = await searching(deps.db, (tx) => countActivity(tx, search, from, stepMs));
  return Array.from({ length: parts }, (_, index) => {
    const { started = 0, failed = 0, medianMs = null } = counts.find(({ part }) => part === index) ?? {};
    return { from: toDateTime(from + index * stepMs), started, failed, medianMs };
  });
}

export function nextTicks({ clock }: Deps, { definition }: DeployedWorkflow): NextTick[] {
  return (definition.schedules ?? []).map((schedule) => {
    const next = compileSchedule(schedule)(clock.now());
    const { cron, timeZone = null } = schedule;
    return { cron, timeZone, nextAt: Number.isFinite(next) ? toDateTime(next) : null };
  });
}

export async function sharedLimits(
  { db, catalog }: Deps,
  within?: readonly string[],
): Promise<SharedLimit[]> {
  const versions = catalog.currentVersions().filter(({ namespace }) => within?.includes(namespace) ?? true);
  const rules = new Map(
    versions.flatMap(({ limitRules }) => limitRules ?? []).map((rule) => [rule.name, rule]),
  );
  const queues = rules.size > 0 ? await countRequests(db) : [];
  return [...rules.values()].map(({ name, rate = null, concurrency = null }) => {
    const { count = 0, keys = 0 } = queues.find((queue) => queue.name === name) ?? {};
    return { name, rate, concurrency, waiting: count, waitingKeys: keys };
  });
}
