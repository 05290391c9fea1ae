import type { PlanNode } from "../../../sdk/format/plan.js";
import { matchNodeIds, presentIdOf } from "../../../sdk/format/renames.js";
import type { NodeHandler } from "../../nodes/behaviour.js";
import type { StoredVersion } from "../../store/definitions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";

interface Deps extends Pick<Services, "settings"> {
  readonly catalog: Catalog;
}

/** An `undo` or an `onEnd`, ready to be called. */
export interface Action {
  readonly node: PlanNode;
  readonly handler: NodeHandler;
}

/** The ids of the graphs in which this server looks for a version's actions. There are none if another server has a newer one. */
function graphIdsFor({ catalog, settings }: Deps, version: StoredVersion): number[] {
  const { stored, own } = catalog;
  const canRun = ({ id, hasFunctions }: StoredVersion): boolean => !hasFunctions || own.has(id);
  if (settings.role === "temporary" || (version.isTemporary && stored.isAvailable(version)))
    return canRun(version) ? [version.id] : [];
  const newest = stored.targetOf(version.id);
  if (newest && !canRun(newest) && stored.isWithWorker(newest)) return [];
  const loaded = newest && canRun(newest) ? newest.id : own.ofRevision(version, version.revision)?.row.id;
  // A graph without functions can always be run, so an action that a later one lacks is not lost.
  return [...(loaded === undefined ? [] : [loaded]), ...(version.hasFunctions ? [] : [version.id])];
}

/** The versions whose endings this server claims: to run them or, if no worker has their code, to hold them. */
export function claimedVersionIds(deps: Deps): number[] {
  const { stored, toMove } = deps.catalog;
  const outdated = new Set(toMove);
  return [...stored.versions.values()]
    .filter((version) => outdated.has(version) || graphIdsFor(deps, version).length > 0)
    .map(({ id }) => id);
}

/** An execution's actions, as the newest loaded graph of its revision has them. */
export class ActionCode {
  readonly #workflow: CompiledWorkflow;
  readonly #graphs: readonly CompiledWorkflow[];
  readonly #undos = new Map<string, Action | undefined>();

  private constructor(workflow: CompiledWorkflow, graphs: readonly CompiledWorkflow[]) {
    this.#workflow = workflow;
    this.#graphs = graphs;
  }

  static async of(deps: Deps, workflow: CompiledWorkflow): Promise<ActionCode> {
    const version = deps.catalog.stored.versions.get(workflow.definitionId);
    const ids = version ? graphIdsFor(deps, version) : [];
    return new ActionCode(workflow, await Promise.all(ids.map((id) => deps.catalog.compiled(id))));
  }

  get isLoaded(): boolean {
    return this.#graphs.length > 0;
  }

  get onEnd(): Action | undefined {
    return this.#find(({ plan }) => plan.onEnd);
  }

  undoOf(nodeId: string): Action | undefined {
    if (!this.#undos.has(nodeId))
      this.#undos.set(
        nodeId,
        this.#find((graph) => this.#nodeIn(graph, nodeId)?.undo),
      );
    return this.#undos.get(nodeId);
  }

  #find(actionIn: (graph: CompiledWorkflow) => PlanNode | undefined): Action | undefined {
    for (const graph of this.#graphs) {
      const node = actionIn(graph);
      if (node) return { node, handler: graph.handlerOf(node) };
    }
    return undefined;
  }

  /** The node may have been renamed since, or have left the execution's own graph in a move. */
  #nodeIn({ plan }: CompiledWorkflow, nodeId: string): PlanNode | undefined {
    const own = this.#workflow.plan;
    const byId = new Map(plan.nodes.map((node) => [node.id, node]));
    if (!own.order.some(({ id }) => id === nodeId))
      return byId.get(presentIdOf(plan.definition.renamed ?? {}, nodeId, byId));
    const [id = ""] =
      [...matchNodeIds(own.definition, plan.definition)].find(([, former]) => former === nodeId) ?? [];
    return byId.get(id);
  }
}
