import type { TreeOptions } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Message, WaitOutcome, WaitSummary } from "../../../sdk/model/execution.js";
import type { WaitQuery } from "../../../sdk/model/filters.js";
import { takesSignals } from "../../../sdk/model/lifecycle.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import type { Emission } from "../../nodes/message.js";
import { searching } from "../../store/database.js";
import { familyOf } from "../../store/shared-values.js";
import { countWaits, listWaits, readWaitState, type WaitKey, type WaitRow } from "../../store/waits.js";
import { toDateTime } from "../base/date-time.js";
import { requireNode } from "../base/errors.js";
import { requireExecution } from "../base/executions.js";
import { badCursor, EMPTY_PAGE, pageOf, pageSize } from "../base/paging.js";
import { isId } from "../base/reads.js";
import { matchesNothing } from "../base/search.js";
import type { Services } from "../base/services.js";
import { namesOf, readTreeWaits } from "../base/tree-waits.js";
import type { Catalog } from "../catalog/catalog.js";
import { referencesIn } from "../journal/entries.js";
import { MessageReader } from "../journal/message-lines.js";
import { readResolver } from "../journal/references.js";
import { messageOf } from "./output.js";

interface Deps extends Pick<Services, "db" | "reads"> {
  readonly catalog: Catalog;
}

function waitOf({ id, executionId, nodeId, name, names, decisions, since, expiresAt }: WaitRow): WaitSummary {
  return {
    id,
    executionId,
    nodeId,
    name,
    names: namesOf({ name, names }),
    decisions,
    since: toDateTime(since),
    expiresAt: toDateTime(expiresAt),
  };
}

// A wait keeps its id in a fork, so the id alone does not name a row.
function keyOf(cursor: string): WaitKey {
  const [id = "", executionId = ""] = cursor.split(".");
  if (!isId(id) || !isId(executionId)) throw badCursor(cursor);
  return { id, executionId };
}

export async function waitsOf(
  deps: Deps,
  executionId: string,
  { descendants }: TreeOptions = {},
): Promise<WaitSummary[]> {
  const waits =
    descendants && isId(executionId) ? readTreeWaits(deps, executionId) : deps.reads.waits(executionId);
  return (await waits).map(waitOf);
}

/** Null while it is open, in this execution or in a successor. */
export async function waitOutcome(deps: Deps, executionId: string, id: string): Promise<WaitOutcome | null> {
  const execution = await requireExecution(deps, executionId);
  const nodes = (await deps.catalog.of(execution)).plan.nodes.map(({ index }) => index);
  const wait = isId(id) ? await readWaitState(deps.db, { executionId, id }, nodes) : undefined;
  const none = { name: null, decision: null, by: null };
  if (wait?.answered)
    return wait.answer ? { status: "ANSWERED", ...wait.answer } : { status: "TIMED_OUT", ...none };
  if (wait && execution.continuedAsId !== null) return waitOutcome(deps, execution.continuedAsId, id);
  return execution.awaitsForkCopy || (wait?.open && takesSignals(execution))
    ? null
    : { status: "STOPPED", ...none };
}

export async function pageOfApprovals(
  deps: Deps,
  query: WaitQuery,
  page: PageRequest = {},
): Promise<Page<WaitSummary>> {
  const size = pageSize(page);
  if (matchesNothing(query)) return EMPTY_PAGE;
  const after = page.after === undefined ? undefined : keyOf(page.after);
  const rows = await searching(deps.db, (tx) => listWaits(tx, query, size + 1, after));
  return pageOf(rows, size, (row) => ({ cursor: `${row.id}.${row.executionId}`, node: waitOf(row) }));
}

export async function countApprovals(deps: Deps, query: WaitQuery): Promise<number> {
  return matchesNothing(query) ? 0 : searching(deps.db, (tx) => countWaits(tx, query));
}

export async function heldMessage(deps: Deps, { id, executionId, nodeId }: WaitSummary): Promise<Message> {
  const { reads } = deps;
  const [execution, size] = await Promise.all([requireExecution(deps, executionId), reads.size(executionId)]);
  const { plan } = await deps.catalog.of(execution);
  const line = await reads.heldMessage({ executionId, node: requireNode(plan, nodeId).index, id });
  if (line === undefined) throw new MillraceError("NOT_FOUND", `Execution ${executionId} has no wait ${id}.`);
  const resolve = await reads.forCallers.load(size?.bytes ?? 0, () =>
    readResolver(reads, familyOf(execution), referencesIn(line)),
  );
  return messageOf(new MessageReader(resolve).read(line) as Emission);
}
