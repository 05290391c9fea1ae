import type { PlanNode } from "../../../sdk/format/plan.js";
import { matchNodeIds, presentIdOf } from "../../../sdk/format/renames.js";
import type { NodeHandler } from "../../nodes/behaviour.js";
import type { StoredVersion } from "../../store/definitions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { highestOf } from "../catalog/stored-catalog.js";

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

/** The newest graph of an earlier revision that this server can run. */
function formerGraphId({ catalog }: Deps, workflow: CompiledWorkflow, revision: number): number | undefined {
  const withoutCode = catalog.stored
    .versionsOf(workflow, revision)
    .filter(({ hasFunctions }) => !hasFunctions);
  return catalog.own.ofRevision(workflow, revision)?.row.id ?? highestOf(withoutCode)?.id;
}

/** An execution's actions, as the newest loaded graph of its revision has them. */
export class ActionCode {
  readonly #deps: Deps;
  readonly #workflow: CompiledWorkflow;
  readonly #graphs: readonly CompiledWorkflow[];
  /** By node index and the revision that did the work. */
  readonly #undos = new Map<string, Promise<Action | undefined>>();

  private constructor(deps: Deps, workflow: CompiledWorkflow, graphs: readonly CompiledWorkflow[]) {
    this.#deps = deps;
    this.#workflow = workflow;
    this.#graphs = graphs;
  }

  static async of(deps: Deps, workflow: CompiledWorkflow): Promise<ActionCode> {
    const { catalog } = deps;
    const version = catalog.stored.versions.get(workflow.definitionId);
    const ids = version ? graphIdsFor(deps, version) : [];
    return new ActionCode(deps, workflow, await Promise.all(ids.map((id) => catalog.compiled(id))));
  }

  get isLoaded(): boolean {
    return this.#graphs.length > 0;
  }

  get onEnd(): Action | undefined {
    return findAction(this.#graphs, ({ plan }) => plan.onEnd);
  }

  undoOf(node: PlanNode, revision: number): Promise<Action | undefined> {
    const key = `${node.index} ${revision}`;
    const action = this.#undos.get(key) ?? this.#findUndo(node, revision);
    this.#undos.set(key, action);
    return action;
  }

  /** After an upgrade, work is undone by the revision that did it, if that is loaded, since its data may differ. */
  async #findUndo(node: PlanNode, revision: number): Promise<Action | undefined> {
    const formerId =
      revision !== this.#workflow.revision && formerGraphId(this.#deps, this.#workflow, revision);
    const former = formerId ? await this.#deps.catalog.compiled(formerId) : [];
    return findAction([former, this.#graphs].flat(), (graph) => this.#nodeIn(graph, node.id)?.undo);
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

function findAction(
  graphs: readonly CompiledWorkflow[],
  actionIn: (graph: CompiledWorkflow) => PlanNode | undefined,
): Action | undefined {
  for (const graph of graphs) {
    const node = actionIn(graph);
    if (node) return { node, handler: graph.handlerOf(node) };
  }
  return undefined;
}
