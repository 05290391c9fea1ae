import type { Problem } from "./definition.js";
import { type Edge, type Graph, layersOf, type Vertex } from "./graph.js";
import { nodeTypes } from "./node-types/index.js";
import { DEFAULT_PORT, EVERY_PORT } from "./plan.js";
import { quote } from "./problem.js";

/** The splits that enclose the messages at some point of the graph. Equal nestings are the same object. */
type SplitNesting =
  | { readonly kind: "outside" }
  | { readonly kind: "split"; readonly splitter: Vertex; readonly outer: SplitNesting }
  /** No GATHER can close it. `since` says why. */
  | { readonly kind: "lost"; readonly since: string }
  /** After a problem that is reported elsewhere. */
  | { readonly kind: "unknown" };

const OUTSIDE: SplitNesting = { kind: "outside" };
const UNKNOWN: SplitNesting = { kind: "unknown" };

export interface Pairing {
  /** From each GATHER to its SPLITTER. */
  readonly splitters: ReadonlyMap<Vertex, Vertex>;
  readonly problems: readonly Problem[];
}

/** Pairs SPLITTERs and GATHERs like brackets, and checks the nodes whose place among splits matters. */
export function pairSplits({ order }: Graph): Pairing {
  const splitters = new Map<Vertex, Vertex>();
  const problems: Problem[] = [];
  const entering = new Map<Vertex, SplitNesting>();
  const leaving = new Map<Vertex, SplitNesting>();

  const carriedBy = ({ source, port }: Edge): SplitNesting[] => {
    const after = leaving.get(source) ?? UNKNOWN;
    if (!splits(source)) return [after];
    // A message that could not be split leaves whole, on a port other than the items'.
    const whole = entering.get(source) ?? UNKNOWN;
    if (port !== EVERY_PORT) return [port === DEFAULT_PORT ? after : whole];
    const { errorPort } = source.config;
    return typeof errorPort === "string" && !source.ports?.setAside.has(errorPort) ? [after, whole] : [after];
  };
  const refuse = ({ id }: Vertex, message: string): SplitNesting => {
    problems.push({ nodeId: id, message });
    return UNKNOWN;
  };
  const enter = (vertex: Vertex): SplitNesting => {
    const scopes = new Set(vertex.inputs.flatMap(carriedBy));
    const [first = vertex.type?.role === "trigger" ? OUTSIDE : UNKNOWN, second] = scopes;
    if (!second) return first;
    if (scopes.has(UNKNOWN)) return UNKNOWN;
    const mix = `messages ${describe(first)} with messages ${describe(second)}`;
    return vertex.type === nodeTypes.JOIN
      ? refuse(vertex, `the parents of a JOIN must lie inside the same splits, but it would join ${mix}`)
      : {
          kind: "lost",
          since: `the merge at ${quote(vertex.id)} of different splits, or of a split with what is outside it`,
        };
  };
  const leave = (vertex: Vertex, scope: SplitNesting): SplitNesting => {
    const { type, id } = vertex;
    if (!type) return UNKNOWN;
    if (type === nodeTypes.SPLITTER) return { kind: "split", splitter: vertex, outer: scope };
    if (splits(vertex)) return { kind: "lost", since: `the loop ${quote(id)}, which splits messages itself` };
    if (type === nodeTypes.AGGREGATE && scope.kind === "split") {
      return {
        kind: "lost",
        since: `the AGGREGATE ${quote(id)}, which mixes the items of different messages`,
      };
    }
    if (type === nodeTypes.CONTINUE_AS_NEW && (scope.kind === "split" || scope.kind === "lost")) {
      const cause =
        scope.kind === "split"
          ? `gets messages ${describe(scope)}; gather them first`
          : `may get several messages from ${scope.since}`;
      return refuse(vertex, `an execution cannot continue as new inside a split, and this node ${cause}`);
    }
    if (type !== nodeTypes.GATHER || scope.kind === "unknown") return scope;
    if (scope.kind === "outside") return refuse(vertex, "this GATHER has no SPLITTER before it to pair with");
    if (scope.kind === "lost")
      return refuse(vertex, `this GATHER cannot pair with a SPLITTER across ${scope.since}`);
    splitters.set(vertex, scope.splitter);
    return scope.outer;
  };

  for (const vertex of order) {
    const scope = enter(vertex);
    entering.set(vertex, scope);
    leaving.set(vertex, leave(vertex, scope));
  }
  return { splitters, problems };
}

function splits({ type, config }: Vertex): boolean {
  return [...layersOf(type, config)].some((layer) => layer.type === nodeTypes.SPLITTER);
}

function describe(scope: SplitNesting): string {
  if (scope.kind === "split") return `split by ${quote(scope.splitter.id)}`;
  return scope.kind === "lost" ? `from ${scope.since},` : "outside any split";
}
