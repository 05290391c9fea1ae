import { type Config, edgesOf, type Graph, type Node } from "./graph.js";

/**
 * What a graph means, said as plainly as possible: each node in turn takes the whole output of its parents.
 * There is no time, storage or concurrency here. Nodes must be listed parents first, with functions for options.
 */
export interface Meaning {
  readonly failed: boolean;
  readonly nodes: ReadonlyMap<string, NodeMeaning>;
  /** What there is to undo, its children's included. If it failed, it may have stopped before any of these. */
  readonly undoables: readonly Undoable[];
}

/** One message or iteration of a step that has an `undo`. */
export interface Undoable {
  /** The step's option. */
  readonly undo: Config;
  readonly input: unknown;
  /** The work that led to it, which is undone after it. */
  readonly after: readonly Undoable[];
  /** It is undone however the parent ends, unless the child stopped before it. */
  isInFailedChild?: true;
}

export interface NodeMeaning {
  status: "SUCCESS" | "SKIPPED" | "FAILURE" | "UPSTREAM_FAILED";
  readonly output: Sent[];
  /** The part of its output that is not in the past. */
  upcoming: readonly Sent[];
  /** What it does with each message that it receives. */
  readonly work: readonly Work[];
  /** For a SPLITTER: each message that it split. */
  readonly splits: Split[];
  /** The ids of the messages that it, or a node before it, dropped or routed after a failure. */
  readonly setAside: Set<string>;
}

interface Split {
  readonly id: string;
  readonly whole: Message;
}

export interface Message {
  /** Says where it was made, and so is the same each time that a graph is interpreted. */
  readonly id: string;
  readonly payload: unknown;
  readonly split?: Split;
  readonly place?: number;
  /** The work with an undo that led to it. */
  readonly after?: readonly Undoable[];
}

export interface Sent {
  readonly port: string;
  readonly message: Message;
}

export interface Delivery {
  readonly message: Message;
  /** The place of its sender among the node's parents. */
  readonly input: number;
  /** The node as it was when it handled the message, if that is in the past. */
  readonly handledBy?: Node;
  /** Whether a second attempt was scheduled in the past. */
  readonly isRetried?: boolean;
}

export interface Work {
  readonly delivery: Delivery;
  readonly output: Sent[];
  /** The payload of each side effect: one for each idempotency key of a step, or for each wait. */
  readonly effects: unknown[];
  failsNode?: true;
}

/** What each node has received and emitted so far, perhaps in other graphs. */
export type Past = ReadonlyMap<
  string,
  { readonly received: readonly Delivery[]; readonly emitted: readonly Sent[] }
>;

/** Leaves out the names of fields, which for a JOIN depend on its parents. */
export function textOf(payload: unknown): string {
  return typeof payload === "object" && payload ? `[${Object.values(payload).map(textOf)}]` : String(payload);
}

export const keyOf = ({ port, message }: Sent) => `${port} ${message.id} ${textOf(message.payload)}`;

/** Removes one copy of an item from a list, and returns whether there was one. */
export function take<Item>(items: Item[], item: Item): boolean {
  return items.includes(item) && items.splice(items.indexOf(item), 1).length > 0;
}

export function parentsOf(shape: Graph, id: string): string[] {
  return [...new Set(edgesOf(shape).flatMap(({ source, target }) => (target === id ? source : [])))];
}

/** What a node receives when its parents emit this. */
export function deliveriesTo(
  shape: Graph,
  id: string,
  outputOf: (parent: string) => readonly Sent[] | undefined,
): Delivery[] {
  const edges = edgesOf(shape).filter(({ target }) => target === id);
  return parentsOf(shape, id).flatMap((parent, input) =>
    (outputOf(parent) ?? [])
      .filter(({ port }) => edges.some(({ source, sourcePort }) => source === parent && sourcePort === port))
      .map(({ message }) => ({ message, input })),
  );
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

const workBefore = (messages: readonly Message[]) => [
  ...new Set(messages.flatMap(({ after = [] }) => after)),
];

/** The signal with which a test answers a race for this number. It lets a third of them time out. */
export const winnerOf = (signals: readonly string[], n: number): string | undefined => signals[n % 3];

/** With a past, the edges carry only what is emitted from now on. `after` is the work that led to a child. */
export function interpret(
  shape: PairedGraph,
  input: unknown,
  past: Past = new Map(),
  after?: Message["after"],
): Meaning {
  const undoables: Undoable[] = [];
  const nodes = new Map<string, NodeMeaning>();
  const hasFailed = (id: string) => /FAIL/.test(nodes.get(id)?.status ?? "");

  for (const [id, [type, config = {}]] of Object.entries(shape.nodes)) {
    const { received = [], emitted = [] } = past.get(id) ?? {};
    const deliveries: Delivery[] =
      type === "API_TRIGGER"
        ? [{ message: { id: "input", payload: input, after }, input: 0 }]
        : [...received, ...deliveriesTo(shape, id, (parent) => nodes.get(parent)?.upcoming)];
    const messages = deliveries.map(({ message }) => message);
    const parents = parentsOf(shape, id).map((source, place): Parent => {
      const sent = deliveries.filter(({ input }) => input === place);
      return { id: source, failed: hasFailed(source), messages: sent.map(({ message }) => message) };
    });
    const splits = nodes.get(shape.pairs[id] ?? "")?.splits ?? [];
    const { trigger = "ALL_SUCCESS", onError = "FAIL" } = config.engine ?? {};
    const failures = parents.filter(({ failed }) => failed).length;
    const byRule = { ALL_SUCCESS: failures > 0, ONE_SUCCESS: failures === parents.length, ALL_DONE: false };
    const doomed = byRule[trigger as "ALL_DONE"] || (failures > 0 && messages.length === 0);

    const reached = messages.length + splits.length > 0;
    const node: NodeMeaning = {
      status: doomed ? "UPSTREAM_FAILED" : reached ? "SUCCESS" : "SKIPPED",
      output: [],
      upcoming: [],
      work: deliveries.map((delivery) => ({ delivery, output: [], effects: [] })),
      splits: [],
      setAside: new Set(parents.flatMap((parent) => [...(nodes.get(parent.id)?.setAside ?? [])])),
    };
    nodes.set(id, node);
    const emit = (message: Message, port = "default") => node.output.push({ port, message });
    const fail = (message: Message, reaction = onError) => {
      if (reaction === "ROUTE") emit(message, "error");
      if (reaction === "FAIL") node.status = "FAILURE";
      else node.setAside.add(message.id);
    };

    if (type === "GATHER") {
      for (const split of doomed ? [] : splits) {
        const items = messages
          .filter((item) => item.split?.id === split.id)
          .sort((a, b) => Number(a.place) - Number(b.place));
        emit({
          ...split.whole,
          payload: items.map(({ payload }) => payload),
          after: workBefore([split.whole, ...items]),
        });
      }
    } else if (type === "AGGREGATE") {
      for (let from = 0; from < messages.length; from += config.size) {
        const batch = messages.slice(from, from + config.size);
        const items = batch.map(({ payload }) => payload);
        if (items.length === config.size || !doomed)
          emit({ id: `${id}.${from}`, payload: { items, count: items.length }, after: workBefore(batch) });
      }
    } else if (type === "JOIN") {
      for (const id of new Set(messages.map((message) => message.id))) {
        const copies = parents.map((parent) => parent.messages.filter((message) => message.id === id));
        for (const extra of copies.flatMap((sent) => sent.slice(1))) fail(extra);
        if (doomed && parents.some(({ failed }, place) => failed && !copies[place]?.length)) continue;
        const fields = parents.flatMap(
          ({ id }, place) => copies[place]?.slice(0, 1).map((m) => [id, m.payload]) ?? [],
        );
        const joined = {
          ...(copies.flat()[0] as Message),
          payload: Object.fromEntries(fields),
          after: workBefore(copies.flatMap((sent) => sent.slice(0, 1))),
        };
        const missing = parents.filter((_, place) => !copies[place]?.length);
        if (config.partial || missing.length === 0) emit(joined);
        else if (!missing.some((parent) => nodes.get(parent.id)?.setAside.has(id))) fail(joined);
      }
    } else {
      for (const work of node.work) {
        if (node.status === "FAILURE") break;
        const { message, handledBy, isRetried } = work.delivery;
        const [typeThen, configThen = {}] = handledBy ?? [type, config];
        const before = node.output.length;
        const context = { shape, effects: work.effects, isRetried, undoables, after: workBefore([message]) };
        try {
          if (typeThen === "SPLITTER") {
            const name = `${id}(${message.id} ${message.payload})`;
            const copies = node.splits.filter((split) => split.id.startsWith(name)).length;
            const split = { id: name + copies, whole: message };
            const items: unknown[] = configThen.itemsPath(message.payload);
            node.splits.push(split);
            for (const [place, payload] of items.entries())
              emit({ id: `${split.id}.${place}`, payload, split, place, after: message.after });
          } else {
            for (const [port, payload, after] of handle(typeThen, configThen, message.payload, context)) {
              emit({ ...message, payload, after: after ?? context.after }, port);
              if (port === "timedOut") node.setAside.add(message.id);
            }
          }
        } catch {
          const reaction = configThen.engine?.onError ?? "FAIL";
          if (reaction === "FAIL") work.failsNode = true;
          fail({ ...message, after: context.after }, reaction);
        }
        work.output.push(...node.output.slice(before));
      }
    }
    // A JOIN that has nothing to go on with fails with any parent.
    if (type === "JOIN" && failures > 0 && node.output.length === 0 && node.status === "SUCCESS")
      node.status = "UPSTREAM_FAILED";
    const emittedKeys = emitted.map(keyOf);
    node.upcoming = node.output.filter((sent) => !take(emittedKeys, keyOf(sent)));
  }
  const failed = Object.entries(shape.nodes).some(
    ([id, [type]]) => type.endsWith("TERMINAL") && hasFailed(id),
  );
  return { failed, nodes, undoables };
}

interface Context extends Pick<Work, "effects">, Pick<Delivery, "isRetried"> {
  readonly shape: PairedGraph;
  readonly undoables: Undoable[];
  /** The work that led to the message, and then also what the node has done with it so far. */
  readonly after: Undoable[];
}

/** By default, an output follows all that the node did with the message. */
type Output = [port: string, payload: unknown, after?: Undoable[]];

function handle(type: string, config: Config, payload: unknown, context: Context): Output[] {
  const { shape, effects, isRetried, undoables, after } = context;
  switch (type) {
    case "STEP": {
      effects.push(payload);
      if (config.undo) {
        const undoable = { undo: config.undo, input: payload, after: [...after] };
        for (const list of [undoables, after]) list.push(undoable);
      }
      // The last attempt decides.
      const attempt = isRetried ? 2 : (config.engine?.retry?.maxAttempts ?? 1);
      const result = config.function(payload, { attempt, now: true });
      return [["default", config.output === "KEEP" ? payload : result]];
    }
    case "WAIT_FOR_SIGNAL":
      effects.push(payload);
      return [["default", payload]];
    case "WAIT_FOR_ANY":
      return [[winnerOf(config.signals, payload as number) ?? "timedOut", payload]];
    case "DELAY": {
      const time = (config.duration ?? config.until)?.(payload, { now: new Date() });
      if (typeof time === "string") throw new Error("That is no time");
      return [["default", payload]];
    }
    case "MAPPER":
      return [["default", config.mapping(payload)]];
    case "FILTER":
      if (config.condition(payload)) return [["default", payload]];
      return config.discardPort ? [[config.discardPort, payload]] : [];
    case "BRANCH":
      return [[config.cases[config.selector(payload)], payload]];
    case "RECIPIENT_LIST":
      return config.expression(payload).map((port: string) => [port, payload]);
    case "SUB_WORKFLOW": {
      const child = interpret(
        shape.children[config.workflowId] as PairedGraph,
        { input: payload },
        undefined,
        [...after],
      );
      undoables.push(...child.undoables);
      if (child.failed) {
        for (const undoable of child.undoables) undoable.isInFailedChild = true;
        throw new Error("The child failed");
      }
      after.push(...child.undoables);
      return [
        [
          "default",
          { executionId: "", results: child.nodes.get("out")?.output.map(({ message }) => message.payload) },
        ],
      ];
    }
    case "LOOP_PREDICATE":
    case "LOOP_STREAM":
      return loop(type, config, payload, context);
    case "DISCARD_TERMINAL":
      return [];
    default:
      return [["default", payload]];
  }
}

function loop(type: string, config: Config, first: unknown, context: Context): Output[] {
  const outputs: Output[] = [];
  let payload = first;
  for (let iteration = 1; iteration <= config.maxIterations; iteration++) {
    try {
      for (const [port, result] of handle(config.targetPluginId, config.targetConfig, payload, context))
        outputs.push([port, result, [...context.after]]);
    } catch (error) {
      if (config.failureStrategy === "ABORT") throw error;
      // The next iteration has the same idempotency key.
      if (config.failureStrategy === "RETRY" && iteration < config.maxIterations) {
        context.effects.pop();
        if (config.targetConfig.undo) for (const list of [context.undoables, context.after]) list.pop();
      }
      continue;
    }
    payload = outputs.at(-1)?.[1];
    if (config.exitCondition(payload)) break;
  }
  return type === "LOOP_STREAM" ? outputs : [["default", payload]];
}
