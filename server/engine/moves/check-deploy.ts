import { isRecord } from "../../../sdk/format/json.js";
import { quote } from "../../../sdk/format/problem.js";
import type {
  DeployCheckPage,
  DeployOutcome,
  OutcomeGroup,
  ProposedWorkflow,
  UncheckedMove,
} from "../../../sdk/model/deploy-check.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { FIRST_ID } from "../../store/database.js";
import type { StoredVersion } from "../../store/definitions.js";
import { listUnfinished, type UnfinishedRow } from "../../store/executions.js";
import type { WorkflowName } from "../../store/workflows.js";
import { isId } from "../base/reads.js";
import type { Services } from "../base/services.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireValid, rowOf } from "../catalog/deploy.js";
import { isSameGraph } from "../catalog/store-graph.js";
import { nameOf } from "../catalog/stored-catalog.js";
import { type AssessDeps, assessGraph } from "./assess.js";
import { findLostUndos } from "./lost-undos.js";
import { changesBehind } from "./move-rows.js";

const PAGE = 10_000;
const BATCH = 500;
// A page ends early once the values that it carries for the caller to check are this large.
const VALUE_BYTES = 8 * 1024 * 1024;

type Deps = AssessDeps & Pick<Services, "db">;

/** Adds up the groups that differ only in their count. */
export function mergeGroups(groups: Iterable<OutcomeGroup>): OutcomeGroup[] {
  const merged = new Map<string, OutcomeGroup>();
  for (const group of groups) {
    const key = `${nameOf(group)} ${group.outcome} ${group.reason}`;
    const known = merged.get(key);
    merged.set(key, known ? { ...known, count: known.count + group.count } : group);
  }
  return [...merged.values()];
}

function requireProposed(deps: Deps, workflows: readonly ProposedWorkflow[]): void {
  const isProposed = (each: unknown): boolean =>
    isRecord(each) &&
    isRecord(each.definition) &&
    isRecord(each.signalSchemas) &&
    (each.inputSchema === null || isRecord(each.inputSchema));
  if (!Array.isArray(workflows) || !workflows.every(isProposed))
    throw new MillraceError(
      "BAD_INPUT",
      "Each workflow needs a namespace, a definition, an inputSchema and signalSchemas.",
    );
  requireValid(
    deps,
    workflows.map(({ namespace, definition }) => ({ namespace, definition, id: definition.workflowId })),
  );
}

function describeMove({ addedBehind, removedBehind }: ReturnType<typeof changesBehind>): string {
  const list = (ids: readonly string[]): string => ids.map(quote).join(", ");
  const added = addedBehind.length > 0 ? ` Added behind them, and so not run: ${list(addedBehind)}.` : "";
  const removed = removedBehind.length > 0 ? ` Removed behind them: ${list(removedBehind)}.` : "";
  return `The new graph is safe for them.${added}${removed}`;
}

/**
 * What would become of a page of the unfinished executions in these workflows' namespaces, once only servers with
 * these workflows are left. It changes nothing.
 */
export async function checkDeploy(
  deps: Deps,
  workflows: readonly ProposedWorkflow[],
  after: string = FIRST_ID,
): Promise<DeployCheckPage> {
  const { db, reads, catalog } = deps;
  if (!isId(after)) throw new MillraceError("BAD_INPUT", `${quote(after)} is not a cursor of this check.`);
  await catalog.catchUp();
  requireProposed(deps, workflows);
  const rows = workflows.map(({ namespace, definition, inputSchema, signalSchemas }) => ({
    ...rowOf(namespace, definition),
    id: 0,
    schemas: { input: inputSchema, signals: signalSchemas },
  }));
  const indexes = new Map(rows.map((row, index) => [`${nameOf(row)}/${row.revision}`, index]));
  const names = new Set(rows.map(nameOf));
  const compiled: CompiledWorkflow[] = [];
  const isUnchanged = new Map<number, boolean>();

  const proposed = (name: WorkflowName, revision: number): CompiledWorkflow | undefined => {
    const index = indexes.get(`${nameOf(name)}/${revision}`) ?? -1;
    const row = rows[index];
    if (row) compiled[index] ??= catalog.compile(row);
    return compiled[index];
  };
  const namespaces = new Set(rows.map(({ namespace }) => namespace));
  const definitionIds = [...catalog.stored.versions.values()]
    .filter(({ namespace }) => namespaces.has(namespace))
    .map(({ id }) => id);
  const page = await listUnfinished(db, { definitionIds, after, limit: PAGE });
  const lostUndos = await findLostUndos(
    deps,
    page.map(({ id }) => id),
    proposed,
  );

  const judge = async ({
    id,
    definitionId,
  }: UnfinishedRow): Promise<OutcomeGroup | UncheckedMove | undefined> => {
    const own = catalog.stored.versions.get(definitionId) as StoredVersion;
    const { namespace, workflowId, revision } = own;
    const as = (outcome: DeployOutcome, reason: string): OutcomeGroup => ({
      namespace,
      workflowId,
      outcome,
      reason,
      count: 1,
      executionId: id,
    });
    const workflow = indexes.get(`${nameOf(own)}/${revision}`) ?? -1;
    const row = rows[workflow];
    const lostUndo = row && lostUndos.get(id);
    if (lostUndo) return as("HOLD", lostUndo);
    if (!isUnchanged.has(definitionId)) {
      const { plan, schemas } = await catalog.compiled(definitionId);
      const graph = { ...own, definition: plan.definition, schemas };
      isUnchanged.set(definitionId, row !== undefined && !own.isTemporary && isSameGraph(graph, row));
    }
    if (isUnchanged.get(definitionId)) return as("STAY", "Their graph has not changed.");
    if (!own.hasFunctions) return as("STAY", "Their graph has no functions, so any server can run it.");
    if (!row)
      return as(
        "HOLD",
        names.has(nameOf(own))
          ? `The files do not have their revision, ${revision}.`
          : "The files do not have this workflow.",
      );
    const execution = await reads.moveState(id);
    if (execution?.definitionId !== definitionId) {
      // It has just moved, perhaps to a graph that was stored during this check.
      await catalog.catchUp();
      return execution && judge(execution);
    }
    const assessed = await assessGraph(deps, execution, proposed(own, revision) as CompiledWorkflow);
    if ("obstacle" in assessed) return as("HOLD", assessed.obstacle);
    const group = as("MOVE", describeMove(changesBehind(assessed.placement)));
    return assessed.values ? { group, workflow, values: assessed.values } : group;
  };

  const groups: OutcomeGroup[] = [];
  const unchecked: UncheckedMove[] = [];
  let bytes = 0;
  for (let start = 0; start < page.length; start += BATCH) {
    const batch = page.slice(start, start + BATCH);
    for (const [index, judged] of (await Promise.all(batch.map(judge))).entries()) {
      if (judged && "values" in judged) {
        unchecked.push(judged);
        bytes += JSON.stringify(judged).length;
      } else if (judged) groups.push(judged);
      if (bytes >= VALUE_BYTES)
        return { groups: mergeGroups(groups), unchecked, next: (batch[index] as UnfinishedRow).id };
    }
  }
  return {
    groups: mergeGroups(groups),
    unchecked,
    next: page.length === PAGE ? (page.at(-1) as UnfinishedRow).id : null,
  };
}
