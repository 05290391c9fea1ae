import type { Problem } from "./definition.js";
import type { Edge, Graph, Vertex } from "./graph.js";
import { isRecord } from "./json.js";
import { nodeTypes } from "./node-types/index.js";
import { port as portName } from "./node-types/values.js";
import { ERROR_PORT, EVERY_PORT, type Ports } from "./plan.js";
import { carrier, routesErrors } from "./ports.js";
import { didYouMean, formatPath, offer, quote, shorten } from "./problem.js";

export function* checkGraph(graph: Graph): Generator<Problem> {
  const vertices = [...graph.vertices.values()];
  const lacks = (role: string): boolean => vertices.every(({ type }) => type && type.role !== role);
  if (lacks("trigger")) yield { path: "nodes", message: "there is no trigger, such as an API_TRIGGER" };
  if (lacks("terminal")) yield { path: "nodes", message: "there is no terminal, such as a RESULT_TERMINAL" };
  yield* checkLooseEnds(graph);
  yield* checkCycles(graph);
  // If a node's edge names an unknown node, do not also report that the node lacks an edge.
  const loose = new Set(graph.looseEnds.map(({ other }) => other));
  for (const vertex of vertices) {
    const problems = [
      ...checkRole(vertex, loose.has(vertex)),
      ...checkPorts(vertex, loose.has(vertex)),
      ...checkDuplicates(vertex),
      ...checkJoinFields(vertex),
    ];
    for (const problem of problems) yield { nodeId: vertex.id, ...problem };
  }
}

function* checkLooseEnds({ vertices, looseEnds }: Graph): Generator<Problem> {
  for (const { index, end, written, other } of looseEnds) {
    if (typeof written !== "string") continue;
    const message = `there is no node ${quote(written)}${didYouMean(written, vertices.keys())}`;
    yield { ...(other && { nodeId: other.id }), path: `edges[${index}].${end}`, message };
  }
}

/** Searches depth-first through the nodes that could not be sorted. Of overlapping cycles, only some are reported. */
function* checkCycles({ vertices, order }: Graph): Generator<Problem> {
  const explored = new Set(order);
  const path = new Set<Vertex>();
  const reported = new Set<Vertex>();
  function* explore(vertex: Vertex): Generator<Problem> {
    explored.add(vertex);
    path.add(vertex);
    for (const { target } of vertex.outputs) {
      if (!explored.has(target)) yield* explore(target);
      else if (path.has(target)) {
        const steps = [...path];
        const cycle = steps.slice(steps.indexOf(target));
        if (cycle.some((member) => reported.has(member))) continue;
        for (const member of cycle) reported.add(member);
        const shown = [...cycle, target].map(({ id }) => shorten(id)).join(" -> ");
        yield { nodeId: target.id, message: `the edges form a cycle: ${shown}` };
      }
    }
    path.delete(vertex);
  }
  for (const vertex of vertices.values()) if (!explored.has(vertex)) yield* explore(vertex);
}

function* checkRole({ type, inputs, outputs }: Vertex, isLoose: boolean): Generator<Problem> {
  if (!type) return;
  if (type.role === "trigger") {
    for (const { index, source } of inputs) {
      yield {
        path: `edges[${index}]`,
        message: `a trigger takes no input, but ${quote(source.id)} leads to it`,
      };
    }
  } else if (inputs.length === 0 && !isLoose) {
    yield { message: "no edge leads to this node, and it is no trigger" };
  }
  if (type.role === "terminal") {
    for (const { index, target } of outputs) {
      yield {
        path: `edges[${index}]`,
        message: `a terminal has no output, but it leads to ${quote(target.id)}`,
      };
    }
  } else if (outputs.length === 0 && !isLoose) {
    yield {
      message: "no edge leaves this node, and it is no terminal; end the branch with a DISCARD_TERMINAL",
    };
  }
}

function* checkPorts({ type, ports, config, outputs }: Vertex, isLoose: boolean): Generator<Problem> {
  if (!ports || type?.role === "terminal") return;
  const diverted = [...ports.diverted].find((port) => portName.safeParse(port).success);
  for (const { index, port, namesPort } of outputs) {
    if (!namesPort && diverted !== undefined) {
      const message = `is required, or the edge would also carry the messages of the port ${quote(diverted)}; name one port, or "*" for all`;
      yield { path: `edges[${index}].sourcePort`, message };
    }
    if (port === EVERY_PORT || ports.all.has(port) || (ports.open && portName.safeParse(port).success))
      continue;
    const message = `the node has no port ${quote(port)}${portHint(port, ports)}`;
    yield { path: `edges[${index}].sourcePort`, message };
  }
  if (routesErrors(config) && ports.mustBeWired.has(ERROR_PORT)) {
    const message = `would mix failed messages with those of the case that goes to ${quote(ERROR_PORT)}`;
    yield { path: "config.engine.onError", message };
  }
  if (isLoose) return;
  const isWired = carrier(
    outputs.map(({ port }) => port),
    ports.setAside,
  );
  for (const port of ports.mustBeWired) {
    if (isWired(port)) continue;
    const hint = ports.setAside.has(port) ? "; to drop its messages, wire it to a DISCARD_TERMINAL" : "";
    yield { message: `the port ${quote(port)} is not wired to any node${hint}` };
  }
}

function portHint(port: string, { all, open }: Ports): string {
  if (port === ERROR_PORT) return '; it needs "onError": "ROUTE" in config.engine';
  return open ? "" : offer(port, [...all]);
}

/** Two edges between one pair are duplicates when one message could take both. */
function* checkDuplicates({ ports, outputs }: Vertex): Generator<Problem> {
  const covers = (edge: Edge, other: Edge): boolean =>
    edge.port === other.port || (edge.port === EVERY_PORT && ports?.setAside.has(other.port) === false);
  for (const [place, edge] of outputs.entries()) {
    const twin = outputs.find(
      (other, before) =>
        before < place && other.target === edge.target && (covers(edge, other) || covers(other, edge)),
    );
    if (!twin) continue;
    const message = `the edge to ${quote(edge.target.id)} is a duplicate: edges[${twin.index}] carries the same messages`;
    yield { path: `edges[${edge.index}]`, message };
  }
}

function* checkJoinFields({ type, config: { fields }, inputs }: Vertex): Generator<Problem> {
  if (type !== nodeTypes.JOIN || !isRecord(fields)) return;
  const parents = new Set(inputs.map(({ source }) => source.id));
  const unnamed = new Set(parents);
  for (const [field, parent] of Object.entries(fields)) {
    if (typeof parent !== "string" || unnamed.delete(parent)) continue;
    const message = parents.has(parent)
      ? `${quote(parent)} has a field already`
      : `${quote(parent)} is not a parent of this node${didYouMean(parent, parents)}`;
    yield { path: formatPath(["config", "fields", field]), message };
  }
  for (const parent of unnamed)
    yield { path: "config.fields", message: `has no field for the parent ${quote(parent)}` };
}
