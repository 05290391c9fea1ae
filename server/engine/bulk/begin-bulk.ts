import type { JsonObject } from "../../../sdk/format/json.js";
import {
  type BulkCommand,
  type BulkOperation,
  type BulkOptions,
  checkBulkOptions,
} from "../../../sdk/model/bulk.js";
import { type CheckedQuery, checkedBulkFilter } from "../../../sdk/model/checked-filter.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionQuery } from "../../../sdk/model/filters.js";
import { addBulkItems, type BulkRow, deleteBulk, insertBulk, updateBulk } from "../../store/bulk.js";
import { insertCommands } from "../../store/commands.js";
import { searching, transaction } from "../../store/database.js";
import { eraseKeptSignals } from "../../store/erasure.js";
import { keyIdOf } from "../../store/keys.js";
import { listMatches, type Match, type Search } from "../../store/search.js";
import { commandRows } from "../base/command-rows.js";
import { firstOf, summaryOf } from "../base/executions.js";
import { type SearchDeps, searchOf } from "../base/search.js";
import { type ActionDeps, BULK_ACTIONS } from "./actions.js";
import { bulkOf } from "./operations.js";

type Deps = ActionDeps & SearchDeps;

const PAGE = 5000;
// These may hold a user's data, which must not outlast an erasure.
const NOT_STORED = ["key", "tags", "error"];

function shown({ within: _, ...filter }: CheckedQuery): JsonObject {
  const entries = Object.entries(filter).map(([name, value]) => [
    name,
    NOT_STORED.includes(name) ? "*" : value,
  ]);
  return JSON.parse(JSON.stringify(Object.fromEntries(entries)));
}

/** Whether it has more than the flags that nearly every execution matches. */
function isSelective({ within: _, root: __, ...fields }: CheckedQuery): boolean {
  return Object.values(fields).some((value) => value !== false);
}

function narrowed(search: Search, { status, continued = search.continued }: Search): Search {
  const both = status?.filter((each) => search.status?.includes(each) ?? true) ?? search.status;
  return { ...search, continued, status: continued === (search.continued ?? continued) ? both : [] };
}

async function* pagesOf(
  deps: Deps,
  search: Search,
  sender: Sender | undefined,
): AsyncGenerator<Match[], void> {
  const isAllowed = async ({ id }: Match): Promise<boolean> => {
    const execution = await deps.reads.execution(id);
    return execution !== undefined && (await sender?.allows?.(summaryOf(execution))) === true;
  };
  for (let before: string | undefined, isFull = true; isFull; ) {
    const page: Match[] = await searching(deps.db, (tx) => listMatches(tx, search, PAGE, before));
    const verdicts = sender?.allows && (await Promise.all(page.map(isAllowed)));
    yield verdicts ? page.filter((_, index) => verdicts[index]) : page;
    [before, isFull] = [page.at(-1)?.id, page.length === PAGE];
  }
}

/** A child whose root matches is erased with that, unless retention has deleted its parent. Any other is listed. */
async function* pagesToErase(
  deps: Deps,
  search: Search,
  sender: Sender | undefined,
): AsyncGenerator<Match[], void> {
  const roots = new Set<string | null>();
  const isNew = (match: Match): boolean => !roots.has(firstOf(match)) && Boolean(roots.add(firstOf(match)));
  if (search.root !== false)
    for await (const page of pagesOf(deps, { ...search, root: true }, sender)) yield page.filter(isNew);
  if (search.root !== true)
    for await (const page of pagesOf(deps, { ...search, root: false }, sender)) {
      const parents = await Promise.all(page.map(({ parentId }) => deps.reads.execution(parentId as string)));
      yield page.filter(({ rootId }, index) => !roots.has(rootId) || !parents[index]);
    }
}

/** A signal that is kept for a key belongs to no execution, so only a filter for that key, and perhaps a latest time, can match it. */
function keysMatching(
  { catalog }: Deps,
  { key, namespace, workflowId, within, createdBefore: _, ...others }: CheckedQuery,
): string[] {
  if (key === undefined || Object.keys(others).length > 0) return [];
  return [...catalog.stored.workflows.values()]
    .filter(
      (each) =>
        each.namespace === (namespace ?? each.namespace) &&
        each.workflowId === (workflowId ?? each.workflowId),
    )
    .filter((each) => within?.includes(each.namespace) ?? true)
    .map((each) => keyIdOf(each, key));
}

/** Lists the executions that match now, and stores the operation for the servers to carry out. */
export async function beginBulk(
  deps: Deps,
  command: BulkCommand,
  filter: ExecutionQuery,
  options: BulkOptions = {},
  sender?: Sender,
): Promise<BulkOperation> {
  const { db, clock, catalog, wakeups } = deps;
  const query = checkedBulkFilter(filter);
  checkBulkOptions(command, options);
  if (command === "erase" && !isSelective(query))
    throw new MillraceError(
      "BAD_INPUT",
      "erase needs a filter that is not empty, such as a key, a tag or the beginning of an id.",
    );
  const { dryRun, perSecond = null, ...own } = options;
  const action = BULK_ACTIONS[command];
  const search = narrowed(searchOf(deps, query), action.wants);
  const row: BulkRow = {
    ...{ id: deps.newId(), command, options: own, filter: shown(query), namespaces: [], perSecond },
    ...{ total: null, done: 0, skipped: 0, refused: 0, owner: null, dueAt: null, endedAt: null },
    sender: sender ? { name: sender.name } : null,
    createdAt: clock.now(),
  };
  const namespaces = new Set<string>();
  let total = 0;
  await catalog.catchUp();
  if (!dryRun) await insertBulk(db, row);
  try {
    for await (const page of (command === "erase" ? pagesToErase : pagesOf)(deps, search, sender)) {
      const wanted = page.filter((match) => action.needs?.(deps, match, own) ?? true);
      for (const { namespace } of wanted) namespaces.add(namespace);
      total += wanted.length;
      if (!dryRun)
        await addBulkItems(
          db,
          row.id,
          wanted.map(({ id }) => id),
        );
    }
  } catch (error) {
    await deleteBulk(db, row.id).catch(() => {});
    throw error;
  }
  const covered =
    namespaces.size > 0 ? [...namespaces] : query.namespace ? [query.namespace] : [...(query.within ?? [])];
  const listed = {
    total,
    namespaces: covered.sort(),
    ...(total > 0 ? { dueAt: clock.now() } : { endedAt: clock.now() }),
  };
  if (dryRun) return { ...bulkOf({ ...row, ...listed }), status: "DRY_RUN" };
  const details = { bulkId: row.id, filter: row.filter, ...own, perSecond, total };
  await transaction(db, async (tx) => {
    await updateBulk(tx, row.id, listed);
    if (command === "erase" && !sender?.allows)
      await eraseKeptSignals(tx, keysMatching(deps, query), search.createdBefore);
    const recorded = covered.length > 0 ? covered : [null];
    await insertCommands(
      tx,
      recorded.flatMap((namespace) => commandRows(deps, sender, command, { namespace }, details)),
    );
  });
  wakeups.emit("bulkDue", clock.now());
  return bulkOf({ ...row, ...listed });
}
