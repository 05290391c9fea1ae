import { type Config, edgesOf, type Graph } from "./graph.js";

/**
 * What a graph means, said as plainly as possible: each node in turn takes the whole output of its parents.
 * There is no time, storage or concurrency here. Nodes must be listed parents first, with functions for options.
 */
export interface Meaning {
  readonly failed: boolean;
  readonly nodes: ReadonlyMap<string, NodeMeaning>;
}

interface NodeMeaning {
  status: "SUCCESS" | "SKIPPED" | "FAILURE" | "UPSTREAM_FAILED";
  readonly output: { port: string; message: Message }[];
  /** For a SPLITTER: each message that it split. */
  readonly splits: Split[];
  /** The ids of the messages that it, or a node before it, dropped or routed after a failure. */
  readonly setAside: Set<symbol>;
}

interface Split {
  readonly whole: Message;
}

interface Message {
  readonly id: symbol;
  readonly payload: unknown;
  readonly split?: Split;
  readonly place?: number;
}

interface Parent {
  readonly id: string;
  readonly failed: boolean;
  readonly messages: readonly Message[];
}

/** `pairs` gives each GATHER's SPLITTER. */
export type PairedGraph = Graph & {
  readonly pairs: Readonly<Record<string, string>>;
  readonly children: Readonly<Record<string, PairedGraph>>;
};

export function interpret(shape: PairedGraph, input: unknown): Meaning {
  const nodes = new Map<string, NodeMeaning>();
  const hasFailed = (id: string) => /FAIL/.test(nodes.get(id)?.status ?? "");

  for (const [id, [type, config = {}]] of Object.entries(shape.nodes)) {
    const edges = edgesOf(shape).filter(({ target }) => target === id);
    const parents = [...new Set(edges.map(({ source }) => source))].map((source): Parent => {
      const ports = edges.filter((edge) => edge.source === source).map(({ sourcePort }) => sourcePort);
      const sent = nodes.get(source)?.output.filter(({ port }) => ports.includes(port)) ?? [];
      return { id: source, failed: hasFailed(source), messages: sent.map(({ message }) => message) };
    });
    const messages =
      type === "API_TRIGGER"
        ? [{ id: Symbol(), payload: input }]
        : parents.flatMap((parent) => parent.messages);
    const splits = nodes.get(shape.pairs[id] ?? "")?.splits ?? [];
    const { trigger = "ALL_SUCCESS", onError = "FAIL" } = config.engine ?? {};
    const failures = parents.filter(({ failed }) => failed).length;
    const byRule = { ALL_SUCCESS: failures > 0, ONE_SUCCESS: failures === parents.length, ALL_DONE: false };
    const doomed = byRule[trigger as "ALL_DONE"] || (failures > 0 && messages.length === 0);

    const reached = messages.length + splits.length > 0;
    const node: NodeMeaning = {
      status: doomed ? "UPSTREAM_FAILED" : reached ? "SUCCESS" : "SKIPPED",
      output: [],
      splits: [],
      setAside: new Set(parents.flatMap((parent) => [...(nodes.get(parent.id)?.setAside ?? [])])),
    };
    nodes.set(id, node);
    const emit = (message: Message, port = "default") => node.output.push({ port, message });
    const fail = (message: Message) => {
      if (onError === "ROUTE") emit(message, "error");
      if (onError === "FAIL") node.status = "FAILURE";
      else node.setAside.add(message.id);
    };

    if (type === "GATHER") {
      for (const split of doomed ? [] : splits) {
        const items = messages
          .filter((item) => item.split === split)
          .sort((a, b) => Number(a.place) - Number(b.place));
        emit({ ...split.whole, payload: items.map(({ payload }) => payload) });
      }
    } else if (type === "AGGREGATE") {
      for (let from = 0; from < messages.length; from += config.size) {
        const items = messages.slice(from, from + config.size).map(({ payload }) => payload);
        if (items.length === config.size || !doomed)
          emit({ id: Symbol(), payload: { items, count: items.length } });
      }
    } else if (type === "JOIN") {
      for (const id of new Set(messages.map((message) => message.id))) {
        const copies = parents.map((parent) => parent.messages.filter((message) => message.id === id));
        for (const extra of copies.flatMap((sent) => sent.slice(1))) fail(extra);
        if (doomed && parents.some(({ failed }, place) => failed && !copies[place]?.length)) continue;
        const fields = parents.flatMap(
          ({ id }, place) => copies[place]?.slice(0, 1).map((m) => [id, m.payload]) ?? [],
        );
        const joined = { ...(copies.flat()[0] as Message), payload: Object.fromEntries(fields) };
        const missing = parents.filter((_, place) => !copies[place]?.length);
        if (config.partial || missing.length === 0) emit(joined);
        else if (!missing.some((parent) => nodes.get(parent.id)?.setAside.has(id))) fail(joined);
      }
    } else {
      for (const message of messages) {
        if (node.status === "FAILURE") break;
        try {
          if (type === "SPLITTER") {
            const split = { whole: message };
            const items: unknown[] = config.itemsPath(message.payload);
            node.splits.push(split);
            for (const [place, payload] of items.entries()) emit({ id: Symbol(), payload, split, place });
          } else {
            for (const [port, payload] of handle(type, config, message.payload, shape))
              emit({ ...message, payload }, port);
          }
        } catch {
          fail(message);
        }
      }
    }
  }
  const failed = Object.entries(shape.nodes).some(
    ([id, [type]]) => type.endsWith("TERMINAL") && hasFailed(id),
  );
  return { failed, nodes };
}

function handle(type: string, config: Config, payload: unknown, shape: PairedGraph): [string, unknown][] {
  switch (type) {
    case "STEP":
      // The last attempt decides.
      return [
        ["default", config.function(payload, { attempt: config.engine?.retry?.maxAttempts ?? 1, now: true })],
      ];
    case "MAPPER":
      return [["default", config.mapping(payload)]];
    case "FILTER":
      return [[config.condition(payload) ? "default" : config.discardPort, payload]];
    case "BRANCH":
      return [[config.cases[config.selector(payload)], payload]];
    case "RECIPIENT_LIST":
      return config.expression(payload).map((port: string) => [port, payload]);
    case "SUB_WORKFLOW": {
      const child = interpret(shape.children[config.workflowId] as PairedGraph, { input: payload });
      if (child.failed) throw new Error("The child failed");
      return [
        [
          "default",
          { executionId: "", results: child.nodes.get("out")?.output.map(({ message }) => message.payload) },
        ],
      ];
    }
    case "LOOP_PREDICATE":
    case "LOOP_STREAM":
      return loop(type, config, payload, shape);
    case "DISCARD_TERMINAL":
      return [];
    default:
      return [["default", payload]];
  }
}

function loop(type: string, config: Config, first: unknown, shape: PairedGraph): [string, unknown][] {
  const outputs: [string, unknown][] = [];
  let payload = first;
  for (let iteration = 1; iteration <= config.maxIterations; iteration++) {
    try {
      outputs.push(...handle(config.targetPluginId, config.targetConfig, payload, shape));
    } catch (error) {
      if (config.failureStrategy === "ABORT") throw error;
      continue;
    }
    payload = outputs.at(-1)?.[1];
    if (config.exitCondition(payload)) break;
  }
  return type === "LOOP_STREAM" ? outputs : [["default", payload]];
}
