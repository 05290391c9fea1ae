import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionChange, ExecutionSummary, WaitSummary } from "../../../sdk/model/execution.js";
import type { ExecutionQuery, WaitQuery } from "../../../sdk/model/filters.js";
import type { Page } from "../../../sdk/model/paging.js";
import { FIRST_ID, searching } from "../../store/database.js";
import { type ChangeMark, databaseTime, type ExecutionRow, listChanged } from "../../store/executions.js";
import { unlessOutage } from "../base/await-row.js";
import { summaryOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { ANY_EXECUTION } from "../base/watchers.js";
import type { Catalog } from "../catalog/catalog.js";
import { badCursor, matchesNothing } from "./paging.js";
import { pageOfApprovals } from "./waits.js";

interface Deps extends Pick<Services, "db" | "reads" | "watchers"> {
  readonly catalog: Catalog;
}

// However busy the engine is, a feed reads no more often than this.
const FEED_INTERVAL_MS = 100;
const CHANGES_PER_READ = 500;
// A change is stamped when its transaction begins, so it may become visible after later ones. Once a second a
// feed looks this far back for such changes.
const LOOK_BACK_MICROSECONDS = 5e6;
const LOOK_BACK_INTERVAL_MS = 1000;

/** Yields at once, and again whenever any execution may have changed. */
async function* anyChange(deps: Deps, signal?: AbortSignal): AsyncGenerator<void, void> {
  const watcher = deps.watchers.watch(ANY_EXECUTION);
  try {
    while (!signal?.aborted) {
      yield;
      await sleep(FEED_INTERVAL_MS);
      await watcher.next(signal);
    }
  } finally {
    deps.watchers.unwatch(ANY_EXECUTION, watcher);
  }
}

export async function* watchApprovals(
  deps: Deps,
  query: WaitQuery,
  first?: number,
  signal?: AbortSignal,
): AsyncGenerator<Page<WaitSummary>, void> {
  let shown: string | undefined;
  for await (const _ of anyChange(deps, signal)) {
    const page = await unlessOutage(pageOfApprovals(deps, query, { first }));
    const state = page && `${page.edges.map((edge) => edge.cursor)} ${page.hasNextPage}`;
    if (!page || state === shown) continue;
    shown = state;
    yield page;
  }
}

/** An execution is shown again when this changes. */
const stateOf = ({ status, version, held }: Pick<ExecutionRow, "status" | "version" | "held">): string =>
  `${status} ${version} ${held !== null}`;

/** A cursor has the time at which its feed first began, and that of the change, on the database's clock. */
function timesOf(cursor: string): [began: number, at: number] {
  const [, began, at] = /^(\d{1,16})-(\d{1,16})$/.exec(cursor) ?? [];
  if (!began) throw badCursor(cursor);
  return [Number(began), Number(at)];
}

export async function* watchExecutions(
  deps: Deps,
  query: ExecutionQuery,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionSummary, void> {
  for await (const { execution } of watchExecutionChanges(deps, query, undefined, signal))
    if (execution) yield execution;
}

export async function* watchExecutionChanges(
  deps: Deps,
  query: ExecutionQuery,
  cursor?: string,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionChange, void> {
  const [began, resumedAt = began] = cursor === undefined ? [await databaseTime(deps.db)] : timesOf(cursor);
  if (cursor === undefined) yield { cursor: `${began}-${began}`, execution: null };
  /** What was last shown of each recent execution, oldest change first. */
  const shown = new Map<string, { at: number; state: string }>();
  let latest = resumedAt;
  let lookedBackAt = Number.NEGATIVE_INFINITY;
  for await (const _ of anyChange(deps, signal)) {
    if (matchesNothing(query)) continue;
    const looksBack = performance.now() - lookedBackAt >= LOOK_BACK_INTERVAL_MS;
    if (looksBack) lookedBackAt = performance.now();
    let mark: ChangeMark | undefined = {
      at: looksBack ? Math.max(began, latest - LOOK_BACK_MICROSECONDS) : latest,
      id: FIRST_ID,
    };
    while (mark && !signal?.aborted) {
      const after: ChangeMark = mark;
      const changed =
        (await unlessOutage(searching(deps.db, (tx) => listChanged(tx, query, after, CHANGES_PER_READ)))) ??
        [];
      const news = changed.filter((row) => shown.get(row.id)?.state !== stateOf(row));
      const rows = await unlessOutage(Promise.all(news.map(({ id }) => deps.reads.execution(id))));
      if (!rows) break;
      for (const { id, at, ...row } of changed) {
        shown.delete(id);
        shown.set(id, { at, state: stateOf(row) });
        latest = Math.max(latest, at);
      }
      for (const row of rows) {
        const change = row && shown.get(row.id);
        // One that has changed again since is shown when that change is read.
        if (row && change?.state === stateOf(row))
          yield { cursor: `${began}-${change.at}`, execution: summaryOf(row) };
      }
      for (const [id, { at }] of shown) {
        if (at >= latest - LOOK_BACK_MICROSECONDS) break;
        shown.delete(id);
      }
      mark = changed.length === CHANGES_PER_READ ? changed.at(-1) : undefined;
    }
  }
}
