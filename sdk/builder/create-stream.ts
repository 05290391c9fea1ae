import { isRecord } from "../format/json.js";
import { REJECTED_PORT, TIMED_OUT_PORT } from "../format/node-types/wait-for-signal.js";
import { DEFAULT_PORT, ERROR_PORT } from "../format/plan.js";
import { type CallSite, callSite } from "./call-site.js";
import { type DraftGraph, type DraftNode, isTerminal, type Outlet } from "./draft-graph.js";
import { type NodeCall, nodeCalls } from "./node-calls.js";
import type { Config } from "./policy-config.js";
import type { Stream } from "./stream.js";
import type { StreamTypes } from "./stream-types.js";

/** What a stream is at run time. A merged one has several outlets, and a discarded one has none. */
export interface Source {
  readonly graph: DraftGraph;
  readonly outlets: readonly Outlet[];
}

type NodeMethod = Exclude<keyof Stream, keyof StreamTypes | "discard">;

const callsByMethod: Record<NodeMethod, (...args: never[]) => NodeCall> = nodeCalls;
// A registered symbol, since a shared package of workflow parts may bring its own copy of Millrace.
const SOURCE = Symbol.for("millrace.stream");

export function sourceOf(stream: unknown): Source | undefined {
  return Object(stream)[SOURCE];
}

export function createStream({ graph, outlets }: Source): object {
  const methods = Object.entries(callsByMethod).map(([name, toCall]) => {
    const method = (id: string, ...args: never[]): object => {
      const site = callSite(method);
      const call = blaming(graph, site, id, () => toCall(...args));
      return outputOf(graph, graph.add(id, call, outlets, site));
    };
    return [name, method];
  });
  const discard = (): object => {
    graph.discard(outlets, callSite(discard));
    return createStream({ graph, outlets: [] });
  };
  const stream = { ...Object.fromEntries(methods), discard };
  return Object.defineProperty(stream, SOURCE, { value: { graph, outlets } });
}

/** Reports an error from an invalid argument, such as a bad duration, as a problem at the line of the call. */
export function blaming<Value>(
  graph: DraftGraph,
  site: CallSite,
  nodeId: string | undefined,
  read: () => Value,
): Value {
  try {
    return read();
  } catch (error) {
    throw graph.refuse(site, (error as Error).message, nodeId);
  }
}

/** Builds the return value of the call that added `node`. The `Stream` type decides which extra ports are visible. */
export function outputOf(graph: DraftGraph, node: DraftNode): object {
  const port = (name: string, open?: Outlet["open"]): object =>
    createStream({ graph, outlets: isTerminal(node) ? [] : [{ node, port: name, open }] });
  const timedOut = (): object => port(TIMED_OUT_PORT, (config) => ({ ...config, onTimeout: "ROUTE" }));
  if (node.ports) {
    const streams = Object.fromEntries(
      Object.entries(node.ports).map(([field, name]) => [field, port(name)]),
    );
    return node.type === "WAIT_FOR_ANY" ? { ...streams, timedOut: timedOut() } : streams;
  }
  const stream = Object.assign(port(DEFAULT_PORT), {
    port: (name: string) => port(name),
    errors: port(ERROR_PORT, routeErrors),
  });
  if (node.type !== "WAIT_FOR_SIGNAL") return stream;
  return Object.assign(stream, {
    rejected: port(REJECTED_PORT, (config) => ({ ...config, onReject: "ROUTE" })),
    timedOut: timedOut(),
  });
}

function routeErrors(config: Config): Config {
  const { engine = {} } = config;
  // On a FILTER, `engine` may name a language instead, and then there is no such port.
  return isRecord(engine) ? { ...config, engine: { ...engine, onError: "ROUTE" } } : config;
}
