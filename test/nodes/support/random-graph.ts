import fc from "fast-check";
import { range } from "../../support/engines.js";
import type { Config, Node } from "./graph.js";
import { type PairedGraph, winnerOf } from "./reference.js";

/** One port of one node. It carries numbers. */
interface Stream {
  readonly from: string;
  /** Streams may meet only if they have the same scope. */
  readonly scope: Scope;
  /** Whether its order is fixed, and not left to timing. */
  readonly ordered: boolean;
  /** Whether no id comes twice. */
  readonly unique: boolean;
}

/** Outside every split, inside one that can be gathered, or after a batch that mixed several. */
type Scope = { readonly splitter?: string; readonly whole?: Stream };

export interface RandomGraph extends PairedGraph {
  /** The nodes whose output is numbers, and whether its order is fixed. */
  readonly ordered: ReadonlyMap<string, boolean>;
}

export interface Kind {
  readonly isChild?: boolean;
  /** A small graph with taps and no children, whose pauses last for hours or until a signal comes. */
  readonly isSlow?: boolean;
  /** Whether a join rule may let the execution go on after a node has failed. The default is true. */
  readonly absorbsFailures?: boolean;
  /** It also has computed sleeps, and races that wait for the signal that `winnerOf` names. */
  readonly hasRaces?: boolean;
}

type Choose = <Item>(items: readonly Item[]) => Item;

export const HOUR = 3_600_000;
const OUTSIDE: Scope = {};

/** Every number in a payload, as one. With `inOrder`, their order counts. */
export function digest(payload: unknown, inOrder = false): number {
  if (typeof payload !== "object" || payload === null) return typeof payload === "number" ? payload : 0;
  return Object.values(payload).reduce(
    (sum, part) => (sum * (inOrder ? 3 : 1) + digest(part, inOrder) + 1) % 1009,
    0,
  );
}

/** Fails for some numbers always, and for others at the first attempt. Replies come out of order. */
export function randomWork(pick: Choose, badDivisors = [3, 5, 7, 2000]) {
  const [bad, flaky, salt] = [pick(badDivisors), pick([3, 2000]), pick(range(100))];
  return (n: number, { attempt, now }: { attempt: number; now?: true }) => {
    if ((n + 1) % bad === 0 || ((n + 1) % flaky === 0 && attempt === 1)) throw new Error(`No ${n}`);
    const result = (n * 7 + salt) % 1009;
    return now || n % 2 ? result : new Promise((resolve) => setTimeout(resolve, n % 3, result));
  };
}

/** A step or a tap that may pause for up to an hour before its second attempt. */
export function slowStep(pick: Choose, onError: string, output = pick(["KEEP", "REPLACE"])): Node {
  const retry = { maxAttempts: pick([1, 2]), backoffMs: pick([0, HOUR]) };
  const fails = onError === "FAIL";
  const run = randomWork(pick, fails ? [4, 7, 2000] : [5, 2000]);
  return [
    "STEP",
    { function: run, output, concurrency: fails ? 1 : pick([1, 4]), engine: { onError, retry } },
  ];
}

export function slowSleep(pick: Choose): Node {
  return ["DELAY", { delayMs: pick([1, 2]) * HOUR, serial: pick([true, false]) }];
}

export function slowWait(pick: Choose, signal: string): Node {
  return [
    "WAIT_FOR_SIGNAL",
    { signal, timeoutSeconds: null, earlySignalSeconds: null, concurrency: pick([1, 3]) },
  ];
}

/** A valid graph whose outcome does not hang on timing, apart from the order of streams that are marked so. */
export function randomGraph(
  seed: number,
  { isChild, isSlow, absorbsFailures = true, hasRaces }: Kind = {},
): RandomGraph {
  const dice = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 600 });
  const below = (bound: number) => (dice.pop() as number) % bound;
  const pick = <Item>(items: readonly Item[]) => items[below(items.length)] as Item;

  const nodes: Record<string, Node> = { in: ["API_TRIGGER"] };
  const paths: string[] = [];
  const pairs: Record<string, string> = {};
  const children: Record<string, RandomGraph> = {};
  const ordered = new Map<string, boolean>();
  const streams: Stream[] = [];
  const loose = new Set<Stream>();

  function add(type: string, config: Config, ...inputs: Stream[]): string {
    const id = `n${Object.keys(nodes).length}`;
    nodes[id] = [type, config];
    for (const input of inputs) {
      paths.push(`${input.from} > ${id}`);
      loose.delete(input);
    }
    return id;
  }
  function offer(id: string, ports: string[], traits: Omit<Stream, "from">): void {
    ordered.set(id, traits.ordered);
    for (const port of ports) {
      const stream = { ...traits, from: `${id}:${port}` };
      streams.push(stream);
      loose.add(stream);
    }
  }
  /** Turns what a node emits back into numbers. */
  function offerDigest(id: string, ports: string[], traits: Omit<Stream, "from">, inOrder = false): void {
    for (const port of ports) {
      const mapping = (payload: unknown) => digest(payload, inOrder);
      offer(
        add("MAPPER", { mode: "PROJECTION", mapping }, { ...traits, from: `${id}:${port}` }),
        ["default"],
        traits,
      );
    }
  }

  const joinRule = () =>
    absorbsFailures ? pick(["ALL_SUCCESS", "ALL_DONE", "ALL_DONE", "ONE_SUCCESS"]) : "ALL_SUCCESS";
  /** Which messages get through before a node fails is fixed only if their order is. */
  const onError = (input: Stream) =>
    pick(input.ordered ? ["FAIL", "FAIL", "CONTINUE", "ROUTE"] : ["CONTINUE", "ROUTE"]);
  /** A node that fails gives up the earlier messages that it still holds, and which those are is a race. */
  const concurrencyFor = (reaction: string) => (reaction === "FAIL" ? 1 : pick([1, 4]));
  const portsFor = (reaction: string) => (reaction === "ROUTE" ? ["default", "error"] : ["default"]);
  const peerOf = (input: Stream, fits: (stream: Stream) => boolean) =>
    pick(streams.filter((stream) => stream !== input && stream.scope === input.scope && fits(stream)));

  function split(input: Stream, least = pick([0, 0, 1])): void {
    const itemsPath = (n: number) =>
      Array.from({ length: least + (n % 4) }, (_, place) => (n * 5 + place * 11) % 1009);
    const id = add("SPLITTER", { itemsPath }, input);
    offer(id, ["default"], { ordered: input.ordered, unique: true, scope: { splitter: id, whole: input } });
  }
  function gather(input: Stream): void {
    const { splitter, whole } = input.scope;
    if (!splitter || !whole) return;
    const id = add("GATHER", { engine: { trigger: joinRule() } }, input);
    pairs[id] = splitter;
    offerDigest(id, ["default"], whole, input.unique || input.ordered);
  }
  function merge(input: Stream): void {
    const other = peerOf(input, () => true);
    if (!other) return;
    const config = { mode: "PROJECTION", mapping: (n: number) => n, engine: { trigger: joinRule() } };
    offer(add("MAPPER", config, input, other), ["default"], { ...input, ordered: false, unique: false });
  }
  function join(input: Stream): void {
    // Of two copies the first is joined, so which is first must be fixed.
    const isFixed = (stream: Stream) => stream.unique || stream.ordered;
    const other = peerOf(
      input,
      (stream) => isFixed(stream) && stream.from.split(":")[0] !== input.from.split(":")[0],
    );
    if (!other || !isFixed(input)) return;
    const engine = { trigger: joinRule(), onError: pick(["CONTINUE", "ROUTE"]) };
    const id = add("JOIN", { partial: below(2) === 0, engine }, input, other);
    offerDigest(id, ["default"], { ...input, ordered: false, unique: true }, true);
    if (engine.onError === "ROUTE") offerDigest(id, ["error"], { ...input, ordered: false, unique: false });
  }
  function step(input: Stream): void {
    const engine = { onError: onError(input), retry: { maxAttempts: 1 + below(2), backoffMs: below(2) } };
    offer(
      add("STEP", { function: randomWork(pick), concurrency: concurrencyFor(engine.onError), engine }, input),
      portsFor(engine.onError),
      input,
    );
  }
  function loop(input: Stream): void {
    const streaming = below(2) === 0;
    const engine = { onError: onError(input) };
    const config = {
      targetPluginId: "STEP",
      targetConfig: { function: randomWork(pick) },
      exitCondition: (n: number) => n % 3 === 0,
      maxIterations: 1 + below(3),
      // What a stream has emitted before it aborts is beyond the reference.
      failureStrategy: pick(streaming ? ["SKIP", "RETRY"] : ["ABORT", "SKIP"]),
      engine,
      ...(isSlow && { delayInterval: pick(["PT0S", "PT1H"]), maxDuration: null }),
    };
    const id = add(streaming ? "LOOP_STREAM" : "LOOP_PREDICATE", config, input);
    offer(id, portsFor(engine.onError), { ...input, unique: input.unique && !streaming });
  }
  function route(input: Stream): void {
    const share = 1 + below(3);
    const test = (n: number) => n % share === 0;
    const cases = { true: "default", false: "other" };
    const expression = (n: number) => ["default", "other"].slice(0, n % 3);
    const [type, config] = pick<[string, Config]>([
      ["FILTER", { condition: test, discardPort: "other" }],
      ["BRANCH", { mode: "SELECT_KEY", selector: test, cases }],
      ["RECIPIENT_LIST", { expression }],
    ]);
    offer(add(type, config, input), ["default", "other"], input);
  }
  function batch(input: Stream): void {
    if (!input.ordered) return;
    const scope = input.scope.splitter ? {} : input.scope;
    offerDigest(
      add("AGGREGATE", { size: 1 + below(3) }, input),
      ["default"],
      { scope, ordered: true, unique: true },
      true,
    );
  }
  function pause(input: Stream): void {
    const [type, config] = pick<[string, Config]>([
      ["DELAY", { delayMs: 2, serial: below(2) === 0 }],
      ["WAIT_FOR_SIGNAL", { signal: "never", timeoutSeconds: 0.002, onTimeout: "CONTINUE", concurrency: 3 }],
    ]);
    offer(add(type, config, input), ["default"], input);
  }
  function computedSleep(input: Stream): void {
    // Some times have passed, and some are not times at all.
    const duration = (n: number) => (n % 7 === 0 ? "soon" : (n % 5) - 1);
    const until = (n: number, { now }: { now: Date }) =>
      n % 7 === 0 ? "soon" : new Date(now.getTime() + (n % 5) - 1);
    const engine = { onError: pick(["CONTINUE", "ROUTE"]) };
    const id = add("DELAY", { ...pick<Config>([{ duration }, { until }]), engine }, input);
    offer(id, portsFor(engine.onError), { ...input, ordered: false });
  }
  function race(input: Stream): void {
    const signals = [`yes${streams.length}`, `no${streams.length}`];
    const timeout = (n: number) => (winnerOf(signals, n) ? HOUR : 2);
    const config = { signals, timeout, onTimeout: "ROUTE", concurrency: pick([1, 3]) };
    offer(add("WAIT_FOR_ANY", config, input), [...signals, "timedOut"], input);
  }
  function slowWork(input: Stream): void {
    const reaction = onError(input);
    offer(add(...(slowStep(pick, reaction) as [string, Config]), input), portsFor(reaction), input);
  }
  function slowPause(input: Stream): void {
    const node = below(3) ? slowWait(pick, `go${streams.length}`) : slowSleep(pick);
    offer(add(...(node as [string, Config]), input), ["default"], input);
  }
  function child(input: Stream): void {
    if (isChild) return;
    const workflowId = `child${Object.keys(children).length}`;
    children[workflowId] = randomGraph(below(2 ** 30), { isChild: true });
    const engine = { onError: onError(input) };
    const id = add(
      "SUB_WORKFLOW",
      { workflowId, concurrency: concurrencyFor(engine.onError), engine },
      input,
    );
    offerDigest(id, portsFor(engine.onError), input);
  }

  offerDigest("in", ["default"], { scope: OUTSIDE, ordered: true, unique: true });
  const moves = [
    split,
    split,
    gather,
    gather,
    merge,
    join,
    join,
    step,
    step,
    loop,
    route,
    route,
    batch,
    pause,
    child,
    ...(hasRaces ? [computedSleep, race, step, step, loop, child] : []),
  ];
  if (isSlow) {
    const others = [split, gather, gather, merge, join, join, loop, route, route, batch];
    const latest = () => streams.at(-1) as Stream;
    if (below(2)) slowWork(latest());
    if (below(3)) split(pick([...loose]), 2);
    for (let left = 5 + below(7); left > 0; left--) {
      const move = pick([slowWork, slowPause, pick(others), pick(others)]);
      move(pick([latest(), pick([...loose]), pick([...loose]), pick(streams)]));
    }
  } else {
    if (!isChild) split(streams[0] as Stream, 5);
    for (let left = isChild ? 3 : 6 + below(14); left > 0; left--)
      pick(moves)(pick(below(3) ? [...loose] : streams));
  }

  for (const stream of [...loose].slice(1)) if (below(4) === 0) add("DISCARD_TERMINAL", {}, stream);
  const last = [...loose];
  const engine = { trigger: joinRule() };
  paths.push(...last.map(({ from }) => `${from} > out`));
  ordered.set("out", last.length === 1 && last[0]?.ordered === true);
  return { nodes: { ...nodes, out: ["RESULT_TERMINAL", { engine }] }, paths, pairs, children, ordered };
}
