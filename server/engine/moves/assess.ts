import type { JsonText } from "../../../sdk/format/json.js";
import type { PlanNode } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import type { StoredValues } from "../../../sdk/model/deploy-check.js";
import type { StoredVersion } from "../../store/definitions.js";
import type { MoveState } from "../../store/snapshots.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { parseHeads } from "../journal/head.js";
import { matchGraphs } from "./graph-match.js";
import { obstacleTo } from "./move-rules.js";
import { Placement } from "./placement.js";
import { Progress } from "./progress.js";
import { checkStoredValues, readStoredValues } from "./stored-values.js";

export interface AssessDeps extends Pick<Services, "reads" | "settings"> {
  readonly catalog: Catalog;
}

/** Present for an upgrade by hand. `from` is a node of the new graph. */
export interface Upgrade {
  readonly from?: PlanNode;
}

/** A sentence that says why an execution cannot move. */
export interface Obstacle {
  readonly obstacle: string;
  /** Running it again from a node would not help. */
  readonly isFinal?: boolean;
  /** Only a server that has the new graph's code can decide. */
  readonly lacksCode?: true;
}

export interface Move {
  readonly placement: Placement;
  readonly parsedInput?: JsonText;
}

/** Whether it is live, and nothing is writing its journal or about to. */
export function isAtRest({ endedAt, owner, cancelRequested, awaitsForkCopy }: MoveState): boolean {
  return endedAt === null && owner === null && !cancelRequested && !awaitsForkCopy;
}

export function noWorkerHas({
  workflowId,
  revision,
  version,
}: Pick<StoredVersion, "workflowId" | "revision" | "version">): string {
  return `No live worker has the functions of workflow ${quote(workflowId)}, revision ${revision}, version ${version}.`;
}

/** Decides all that needs no code. `values` remain to be checked against the new schemas. */
export async function assessGraph(
  { reads, catalog }: AssessDeps,
  execution: MoveState,
  to: CompiledWorkflow,
  upgrade?: Upgrade,
): Promise<Obstacle | { placement: Placement; values: StoredValues | undefined }> {
  const { id, heads, pending, forkedAtPosition } = execution;
  const match = matchGraphs(await catalog.of(execution), to);
  const progress = new Progress(parseHeads(match.from.plan.nodes, heads), pending, forkedAtPosition);
  await progress.countPorts(match, reads, id);
  const placement = new Placement(match, progress, upgrade?.from);
  const obstacle = obstacleTo(placement, upgrade !== undefined);
  return obstacle ? { obstacle } : { placement, values: await readStoredValues(reads, id, placement) };
}

/** Whether an execution can move to a graph, and if so how. */
export async function assess(
  deps: AssessDeps,
  execution: MoveState,
  to: CompiledWorkflow,
  upgrade?: Upgrade,
): Promise<Obstacle | Move> {
  const assessed = await assessGraph(deps, execution, to, upgrade);
  if ("obstacle" in assessed || !assessed.values) return assessed;
  const code = deps.catalog.own.get(to.definitionId)?.workflow;
  if (!code)
    return {
      obstacle: "The schemas have changed, and no live worker has loaded the new ones.",
      lacksCode: true,
    };
  const { refusal, misfit, parsedInput } = await checkStoredValues(
    code,
    assessed.values,
    deps.settings.maxMessageBytes,
  );
  const obstacle = refusal ?? (upgrade ? undefined : misfit);
  return obstacle ? { obstacle, isFinal: true } : { placement: assessed.placement, parsedInput };
}

/** Whether an execution whose graph no worker has can move to the current one of its revision. */
export async function assessOutdated(deps: AssessDeps, execution: MoveState): Promise<Obstacle | Move> {
  const { catalog } = deps;
  const own = catalog.stored.versions.get(execution.definitionId) as StoredVersion;
  const target = catalog.stored.targetOf(own.id);
  if (!target) return { obstacle: `${noWorkerHas(own)} None has another graph of that revision either.` };
  const assessed = await assess(deps, execution, await catalog.compiled(target.id));
  if (!("obstacle" in assessed)) return assessed;
  const situation =
    own.version === target.version
      ? `Its version, ${own.version}, has been loaded with other schemas or another revision of a child.`
      : `No live worker has its version, ${own.version}, and it cannot move safely to ${target.version}.`;
  return { obstacle: `${situation} ${assessed.obstacle}` };
}
