import { validateWorkflow, type Workflow } from "millrace";
import { diceOf } from "../../chaos/dice.js";
import {
  type Config,
  type Edge,
  edgesOf,
  type Graph,
  type Node,
  workflowOf,
} from "../../nodes/support/graph.js";
import { type PairedGraph, parentsOf } from "../../nodes/support/reference.js";
import { range } from "../../support/engines.js";

/**
 * A graph, and how its source is written. A node keeps its id here through a declared rename, so the oracle needs to
 * know nothing of renames.
 */
export interface Draft extends PairedGraph {
  /** How often each node has been renamed with `renamed`. */
  readonly renames: Readonly<Record<string, number>>;
  /** Decides the order in which nodes and edges are written, and whether edges name the default port. */
  readonly style: number;
}

export const streamOf = ({ source, sourcePort }: Edge) => `${source}:${sourcePort}`;
export const pathOf = (edge: Edge) => `${streamOf(edge)} > ${edge.target}`;
export const inputsOf = (shape: Graph, id: string) => edgesOf(shape).filter(({ target }) => target === id);
export const typeOf = (shape: Graph, id: string) => shape.nodes[id]?.[0] ?? "";
export const configOf = (shape: Graph, id: string): Config => shape.nodes[id]?.[1] ?? {};
export const isDiscard = (id: string) => id.startsWith("$discard");
export const isCollector = (type: string) => ["GATHER", "JOIN", "AGGREGATE"].includes(type);

export function portsOf([type, config = {}]: Node): string[] {
  if (type.endsWith("TERMINAL")) return [];
  if (config.engine?.onError === "ROUTE") return ["default", "error"];
  return type === "BRANCH" || type === "RECIPIENT_LIST" || config.discardPort
    ? ["default", "other"]
    : ["default"];
}

const nameAfter = (id: string, renames = 0) => (renames > 0 ? `${id}~${renames}` : id);
/** A node's id in the source. */
export const nameOf = ({ renames }: Draft, id: string) => nameAfter(id, renames[id]);
export const idOf = (name: string) => name.split("~")[0] as string;

type Call = (payload: number, context: never) => unknown;
export type Instrument = (id: string, run: Call) => Call;

/** The workflow `main`, with the function of each step and loop wrapped by `instrument`. */
export function build(draft: Draft, namespace: string, instrument: Instrument = (_, run) => run): Workflow {
  const name = (id: string) => nameOf(draft, id);
  const written = <Item>(items: Item[]) => (draft.style ? diceOf(`${draft.style}`).shuffle(items) : items);
  const nodes = Object.entries(draft.nodes).map(([id, [type, options]]): [string, Node] => {
    const config = { ...options };
    if (config.function) config.function = instrument(id, config.function);
    if (config.targetConfig) config.targetConfig = { function: instrument(id, config.targetConfig.function) };
    if (type === "JOIN")
      config.fields = Object.fromEntries(
        parentsOf(draft, id).map((parent, place) => [`part${place}`, name(parent)]),
      );
    return [name(id), [type, config]];
  });
  const paths = edgesOf(draft).map(({ source, sourcePort, target }) => {
    const isImplied =
      draft.style % 2 && sourcePort === "default" && !portsOf(draft.nodes[source] as Node).includes("other");
    return `${name(source)}${isImplied ? "" : `:${sourcePort}`} > ${name(target)}`;
  });
  const renamed = Object.keys(draft.nodes).flatMap((id) =>
    range(draft.renames[id] ?? 0).map((count) => [nameAfter(id, count), nameAfter(id, count + 1)]),
  );
  const workflow = workflowOf(
    { nodes: Object.fromEntries(written(nodes)), paths: written(paths) },
    "main",
    namespace,
  );
  return withOptions(workflow, renamed.length > 0 ? { renamed: Object.fromEntries(renamed) } : {});
}

export function withOptions(workflow: Workflow, options: Partial<Workflow["definition"]>): Workflow {
  return { ...workflow, definition: { ...workflow.definition, ...options } };
}

/** What is known of the messages that a node receives. */
export interface Traits {
  /** The SPLITTERs that they are inside, and the AGGREGATEs that have mixed splits. */
  readonly scope: readonly string[];
  readonly ordered: boolean;
  readonly unique: boolean;
}

/** The traits of each node's input. Undefined if the outcome could depend on timing. Parents must be listed first. */
export function traitsOf(shape: Graph): Map<string, Traits> | undefined {
  const inputs = new Map<string, Traits>();
  const outputs = new Map<string, Traits>();
  for (const [id, [type, config = {}]] of Object.entries(shape.nodes)) {
    const parents = parentsOf(shape, id).map((parent) => outputs.get(parent) as Traits);
    const [first = { scope: [], ordered: true, unique: true }] = parents;
    const edges = inputsOf(shape, id);
    const input = edges.length > 1 ? { scope: first.scope, ordered: false, unique: false } : first;
    const { scope, ordered } = input;
    const splitter = scope.at(-1) ?? "";
    const canFail = (type === "STEP" || type.startsWith("LOOP")) && config.engine.onError === "FAIL";
    if (type !== "RESULT_TERMINAL" && parents.some((parent) => `${parent.scope}` !== `${scope}`))
      return undefined;
    if ((canFail || type === "AGGREGATE") && !ordered) return undefined;
    if (canFail && config.concurrency > 1) return undefined;
    if (type === "GATHER" && (typeOf(shape, splitter) !== "SPLITTER" || !(ordered || input.unique)))
      return undefined;
    if (
      type === "JOIN" &&
      (edges.length !== 2 || parents.filter((each) => each.ordered || each.unique).length !== 2)
    )
      return undefined;
    const byType: Record<string, Traits | undefined> = {
      SPLITTER: { scope: [...scope, id], ordered, unique: true },
      GATHER: inputs.get(splitter),
      AGGREGATE: { scope: scope.length > 0 ? [id] : [], ordered, unique: true },
      JOIN: { ...input, unique: config.engine?.onError !== "ROUTE" },
      LOOP_STREAM: { ...input, unique: false },
    };
    inputs.set(id, input);
    outputs.set(id, byType[type] ?? input);
  }
  return inputs;
}

/**
 * Completes an edit: drops what the trigger no longer leads to, lists parents first, and ends loose branches with
 * numbered discards as the builder does. Undefined if the graph is invalid or the reference cannot judge it.
 */
export function completed(draft: Draft): Draft | undefined {
  const hasPort = ({ source, sourcePort = "" }: Edge) =>
    draft.nodes[source] && portsOf(draft.nodes[source]).includes(sourcePort);
  const wired = edgesOf(draft).filter(
    (edge) => hasPort(edge) && draft.nodes[edge.target] && !isDiscard(edge.target),
  );
  const reached = new Set(["in"]);
  for (const id of reached) for (const { source, target } of wired) if (source === id) reached.add(target);
  const edges = wired.filter(({ source }) => reached.has(source));
  const order = new Set(["in"]);
  for (const _ of order)
    for (const id of reached)
      if (edges.every(({ source, target }) => target !== id || order.has(source))) order.add(id);
  if (order.size < reached.size || !order.has("out")) return undefined;

  const nodes = Object.fromEntries([...order].map((id) => [id, draft.nodes[id] as Node]));
  const paths = edges.map(pathOf);
  let discards = 0;
  for (const [id, node] of Object.entries(nodes))
    for (const port of portsOf(node).slice(0, node[0] === "BRANCH" ? 2 : 1)) {
      if (edges.some((edge) => streamOf(edge) === `${id}:${port}`)) continue;
      nodes[`$discard-${++discards}`] = ["DISCARD_TERMINAL"];
      paths.push(`${id}:${port} > $discard-${discards}`);
    }
  const traits = traitsOf({ nodes, paths });
  if (!traits) return undefined;
  const pairs = Object.fromEntries(
    [...traits].flatMap(([id, { scope }]) =>
      nodes[id]?.[0] === "GATHER" ? [[id, scope.at(-1) as string]] : [],
    ),
  );
  const result = { ...draft, nodes, paths, pairs };
  const { definition, functions } = build(result, "default");
  return functions.size > 0 && validateWorkflow(definition).length === 0 ? result : undefined;
}
