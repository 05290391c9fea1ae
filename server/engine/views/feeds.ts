import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionSummary, WaitSummary } from "../../../sdk/model/execution.js";
import type { ExecutionQuery, WaitQuery } from "../../../sdk/model/filters.js";
import type { Page } from "../../../sdk/model/paging.js";
import { searching } from "../../store/database.js";
import { type ChangeMark, databaseTime, listChanged } from "../../store/executions.js";
import { ANY_EXECUTION } from "../changes.js";
import type { Core } from "../core.js";
import { NO_ID } from "../reads.js";
import { summaryOf } from "./executions.js";
import { matchesNothing } from "./paging.js";
import { pageOfApprovals } from "./waits.js";
import { unlessOutage } from "./watching.js";

// However busy the engine is, a feed reads no more often than this.
const FEED_INTERVAL_MS = 100;
const CHANGES_PER_READ = 500;
// A change is stamped when its transaction begins, so it may come to light behind later ones. Once a second a
// feed looks this far back for such stragglers.
const STRAGGLER_MICROSECONDS = 5e6;
const STRAGGLER_INTERVAL_MS = 1000;

/** Yields at once, and again whenever any execution may have changed. */
async function* anyChange(core: Core, signal?: AbortSignal): AsyncGenerator<void, void> {
  const bell = core.changes.watch(ANY_EXECUTION);
  try {
    while (!signal?.aborted) {
      yield;
      await sleep(FEED_INTERVAL_MS);
      await bell.heard(signal);
    }
  } finally {
    core.changes.unwatch(ANY_EXECUTION, bell);
  }
}

export async function* watchApprovals(
  core: Core,
  query: WaitQuery,
  first?: number,
  signal?: AbortSignal,
): AsyncGenerator<Page<WaitSummary>, void> {
  let shown: string | undefined;
  for await (const _ of anyChange(core, signal)) {
    const page = await unlessOutage(pageOfApprovals(core, query, { first }));
    const state = page && `${page.edges.map((edge) => edge.cursor)} ${page.hasNextPage}`;
    if (!page || state === shown) continue;
    shown = state;
    yield page;
  }
}

export async function* watchExecutions(
  core: Core,
  query: ExecutionQuery,
  signal?: AbortSignal,
): AsyncGenerator<ExecutionSummary, void> {
  const began = await databaseTime(core.db);
  /** What was last shown of each recent execution, oldest change first. */
  const shown = new Map<string, { at: number; status: string }>();
  let latest = began;
  let lookedBackAt = performance.now();
  for await (const _ of anyChange(core, signal)) {
    if (matchesNothing(query)) continue;
    const looksBack = performance.now() - lookedBackAt >= STRAGGLER_INTERVAL_MS;
    if (looksBack) lookedBackAt = performance.now();
    let mark: ChangeMark | undefined = {
      at: looksBack ? Math.max(began, latest - STRAGGLER_MICROSECONDS) : latest,
      id: NO_ID,
    };
    while (mark && !signal?.aborted) {
      const after: ChangeMark = mark;
      const changed =
        (await unlessOutage(searching(core.db, (tx) => listChanged(tx, query, after, CHANGES_PER_READ)))) ??
        [];
      const news = changed.filter(({ id, status }) => shown.get(id)?.status !== status);
      const rows = await Promise.all(news.map(({ id }) => core.reads.execution(id)));
      for (const { id, at, status } of changed) {
        shown.delete(id);
        shown.set(id, { at, status });
        latest = Math.max(latest, at);
      }
      for (const row of rows) {
        // One that has changed again since is shown when that change is read.
        if (row && row.status === shown.get(row.id)?.status) yield summaryOf(row);
      }
      for (const [id, { at }] of shown) {
        if (at >= latest - STRAGGLER_MICROSECONDS) break;
        shown.delete(id);
      }
      mark = changed.length === CHANGES_PER_READ ? changed.at(-1) : undefined;
    }
  }
}
