import { setTimeout as sleep } from "node:timers/promises";
import type { ExecutionChange, ExecutionSummary, WaitSummary } from "../../../sdk/model/execution.js";
import type { ExecutionQuery, WaitQuery } from "../../../sdk/model/filters.js";
import { hasEnded } from "../../../sdk/model/lifecycle.js";
import type { Page } from "../../../sdk/model/paging.js";
import { CHANGES_PER_READ, type ChangedRow, type ChangeMark, databaseTime } from "../../store/changes.js";
import { FIRST_ID } from "../../store/database.js";
import { isOutage } from "../../store/database-error.js";
import { unlessOutage } from "../base/await-row.js";
import { isPaused, summaryOf } from "../base/executions.js";
import type { Feed } from "../base/feed-sources.js";
import { badCursor } from "../base/paging.js";
import { type SearchDeps, searchOf } from "../base/search.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { pageOfApprovals } from "./waits.js";

interface Deps extends Pick<Services, "db" | "reads" | "feeds">, SearchDeps {
  readonly catalog: Catalog;
}

// A change is stamped when its transaction begins, so it may become visible after later ones. Once a second a
// feed looks this far back for such changes.
const LOOK_BACK_MICROSECONDS = 5e6;
const LOOK_BACK_INTERVAL_MS = 1000;
const RETRY_MS = 250;

export async function* watchApprovals(
  deps: Deps,
  query: WaitQuery,
  first?: number,
  signal?: AbortSignal,
): AsyncGenerator<Page<WaitSummary>, void> {
  const feed: Feed<Page<WaitSummary>> = {
    name: JSON.stringify(["approvals", query, first]),
    open() {
      let shown: string | undefined;
      return async () => {
        const page = await unlessOutage(pageOfApprovals(deps, query, { first }));
        const rows =
          page &&
          (await unlessOutage(
            Promise.all(page.edges.map(({ node }) => deps.reads.execution(node.executionId))),
          ));
        const state =
          rows &&
          `${page.edges.map((edge) => edge.cursor)} ${page.hasNextPage} ${rows.map((row) => row?.status === "ABORTED")}`;
        if (!rows || state === shown) return undefined;
        shown = state;
        return page;
      };
    },
    merge: (_, later) => later,
  };
  for await (const page of deps.feeds.follow(feed, signal)) if (page) yield page;
}

/** What a reader has seen of the executions that changed lately, oldest change first. */
class RecentChanges {
  /** The time of the latest. */
  latest: number;
  readonly #rows = new Map<string, ChangedRow>();

  constructor(latest: number) {
    this.latest = latest;
  }

  get(id: string): ChangedRow | undefined {
    return this.#rows.get(id);
  }

  add(rows: readonly ChangedRow[]): void {
    for (const row of rows) {
      this.#rows.delete(row.id);
      this.#rows.set(row.id, row);
      this.latest = Math.max(this.latest, row.at);
    }
    for (const { id, at } of this.#rows.values()) {
      if (at >= this.latest - LOOK_BACK_MICROSECONDS) break;
      this.#rows.delete(id);
    }
  }
}

/** The executions that last changed at this time or later, in pages. */
async function* changedSince(
  deps: Deps,
  query: ExecutionQuery,
  at: number,
): AsyncGenerator<ChangedRow[], void> {
  let after: ChangeMark | undefined = { at, id: FIRST_ID };
  while (after) {
    const rows: ChangedRow[] = await deps.reads.changes({ query: searchOf(deps, query), after });
    yield rows;
    after = rows.length === CHANGES_PER_READ ? rows.at(-1) : undefined;
  }
}

/** Its news is the time of the earliest change that it had not seen. */
function changeFeed(deps: Deps, query: ExecutionQuery): Feed<number> {
  return {
    name: JSON.stringify(["executions", query]),
    open() {
      let seen: RecentChanges | undefined;
      let lookedBackAt = Number.NEGATIVE_INFINITY;
      let earliest: number | undefined;
      const read = async (): Promise<number | undefined> => {
        seen ??= new RecentChanges(await databaseTime(deps.db));
        const looksBack = performance.now() - lookedBackAt >= LOOK_BACK_INTERVAL_MS;
        for await (const rows of changedSince(
          deps,
          query,
          seen.latest - (looksBack ? LOOK_BACK_MICROSECONDS : 0),
        )) {
          earliest ??= rows.find(({ id, at }) => seen?.get(id)?.at !== at)?.at;
          seen.add(rows);
        }
        if (looksBack) lookedBackAt = performance.now();
        const news = earliest;
        earliest = undefined;
        return news;
      };
      return () => unlessOutage(read());
    },
    merge: Math.min,
  };
}

/** An execution is shown again when this changes. */
function isSameState(one: ChangedRow | undefined, other: Omit<ChangedRow, "at">): boolean {
  return (
    one?.status === other.status &&
    one.version === other.version &&
    one.paused === other.paused &&
    (one.undoStatus === other.undoStatus || !hasEnded(one.status)) &&
    (one.held === null) === (other.held === null)
  );
}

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
  const shown = new RecentChanges(resumedAt);

  async function* changesSince(at: number): AsyncGenerator<ExecutionChange, void> {
    for await (const changed of changedSince(deps, query, Math.max(began, at))) {
      if (signal?.aborted) return;
      const news = changed.filter((row) => !isSameState(shown.get(row.id), row));
      const rows = await Promise.all(news.map(({ id }) => deps.reads.execution(id)));
      shown.add(changed);
      for (const [index, row] of rows.entries()) {
        const change = news[index] as ChangedRow;
        // One that has changed again since is shown when that change is read.
        if (row && isSameState(change, { ...row, paused: isPaused(row) }))
          yield { cursor: `${began}-${change.at}`, execution: summaryOf(row) };
      }
    }
  }

  let from = resumedAt - LOOK_BACK_MICROSECONDS;
  for await (const earliest of deps.feeds.follow(changeFeed(deps, query), signal)) {
    from = Math.min(from, earliest ?? from);
    while (!signal?.aborted) {
      try {
        yield* changesSince(from);
        break;
      } catch (error) {
        if (!isOutage(error)) throw error;
        await sleep(RETRY_MS);
      }
    }
    from = shown.latest;
  }
}
