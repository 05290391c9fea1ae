import type { Dice } from "../../chaos/dice.js";
import { type Config, type Edge, edgesOf, type Node } from "../../nodes/support/graph.js";
import { digest, HOUR, slowSleep, slowStep, slowWait } from "../../nodes/support/random-graph.js";
import {
  completed,
  configOf,
  type Draft,
  inputsOf,
  isCollector,
  isDiscard,
  pathOf,
  portsOf,
  streamOf,
  typeOf,
} from "./draft.js";

export interface Editor extends Dice {
  readonly absorbsFailures: boolean;
  /** An id that no graph of this workflow has had. */
  newId(): string;
}

/** The result need not be valid. */
type Edit = (draft: Draft, editor: Editor) => Draft | undefined;

const emitsNumbers = (draft: Draft, id: string) => !isCollector(typeOf(draft, id));
const numberEdges = (draft: Draft) => edgesOf(draft).filter(({ source }) => emitsNumbers(draft, source));
const innerIds = (draft: Draft) =>
  Object.keys(draft.nodes).filter((id) => id !== "in" && id !== "out" && !isDiscard(id));
/** The nodes that can be taken out without sending a list to a function of numbers. */
const movableIds = (draft: Draft) =>
  innerIds(draft).filter(
    (id) => emitsNumbers(draft, id) && inputsOf(draft, id).every(({ source }) => emitsNumbers(draft, source)),
  );
const numberStreams = (draft: Draft) =>
  Object.entries(draft.nodes).flatMap(([id, node]) =>
    emitsNumbers(draft, id) ? portsOf(node).map((port) => `${id}:${port}`) : [],
  );
const isTapOrSleep = ([type, config]: Node) => type === "DELAY" || config?.output === "KEEP";

const withNode = (draft: Draft, id: string, node: Node, ...paths: string[]): Draft => ({
  ...draft,
  nodes: { ...draft.nodes, [id]: node },
  paths: [...draft.paths, ...paths],
});
/** Replaces edges in their place, since a JOIN tells its inputs apart by their order. */
const withEdges = (draft: Draft, replace: (edge: Edge) => string[] | false): Draft => ({
  ...draft,
  paths: edgesOf(draft).flatMap((edge) => replace(edge) || pathOf(edge)),
});
const withConfig = (draft: Draft, id: string, { engine, ...changes }: Config): Draft => {
  const config = configOf(draft, id);
  return withNode(draft, id, [
    typeOf(draft, id),
    { ...config, ...changes, engine: { ...config.engine, ...engine } },
  ]);
};

function newNode({ pick, newId }: Editor): Node {
  const onError = pick(["FAIL", "CONTINUE", "ROUTE"]);
  return pick([
    slowStep(pick, onError, "KEEP"),
    slowStep(pick, onError, "KEEP"),
    slowStep(pick, onError, "REPLACE"),
    slowSleep(pick),
    pick<Node>([slowWait(pick, newId()), ["FILTER", { condition: (n: number) => n % 3 > 0 }]]),
  ]);
}

/** Puts a node on one edge, or on all the edges of one port. */
function insert(draft: Draft, id: string, node: Node, { pick }: Editor): Draft {
  const chosen = pick(numberEdges(draft));
  const keyOf = pick([pathOf, streamOf]);
  const rest = withEdges(
    draft,
    (edge) => keyOf(edge) === keyOf(chosen) && [`${id}:default > ${edge.target}`],
  );
  return withNode(rest, id, node, `${streamOf(chosen)} > ${id}`);
}

function remove(draft: Draft, id: string): Draft {
  const streams = inputsOf(draft, id).map(streamOf);
  return withEdges(draft, (edge) =>
    streamOf(edge) === `${id}:default`
      ? streams.map((stream) => `${stream} > ${edge.target}`)
      : (edge.source === id || edge.target === id) && [],
  );
}

/** Gives nodes other ids, or exchanges their places, without a word in `renamed`. */
function relabel(draft: Draft, ids: Record<string, string>): Draft {
  return withEdges(draft, (edge) => [
    pathOf({ ...edge, source: ids[edge.source] ?? edge.source, target: ids[edge.target] ?? edge.target }),
  ]);
}

/** Routes a node's failed messages to a new step, or to the results. */
function routeErrors(draft: Draft, id: string, editor: Editor): Draft {
  const routing = withConfig(draft, id, { engine: { onError: "ROUTE" } });
  const handler = editor.newId();
  const toResults = editor.pick([[], [`${handler}:default > out`]]);
  return withNode(
    routing,
    handler,
    slowStep(editor.pick, "CONTINUE"),
    `${id}:error > ${handler}`,
    ...toResults,
  );
}

function optionChanges(draft: Draft, id: string, { pick, newId, absorbsFailures }: Editor): Config[] {
  const config = configOf(draft, id);
  const loop = [
    { maxDuration: pick([null, "P900D"]) },
    config.delayInterval === "PT0S" ? { maxIterations: pick([1, 2, 3]) } : { delayInterval: "PT2H" },
  ];
  const byType: Record<string, Config[]> = {
    STEP: [
      { engine: { retry: { maxAttempts: pick([1, 2, 3]), backoffMs: pick([0, HOUR]) } } },
      { concurrency: pick([1, 2, 4]), timeoutSeconds: 1e6, engine: { elementTimeoutMs: HOUR } },
      { output: pick(["KEEP", "REPLACE"]) },
      { engine: { onError: pick(["FAIL", "CONTINUE", "ROUTE"]) } },
    ],
    WAIT_FOR_SIGNAL: [{ concurrency: pick([1, 2, 4]) }, { timeoutSeconds: 1e9 }, { signal: newId() }],
    DELAY: [{ delayMs: 3 * HOUR }, { serial: !config.serial }],
    LOOP_PREDICATE: loop,
    LOOP_STREAM: loop,
    AGGREGATE: [{ size: pick([1, 2, 3]) }],
    JOIN: [{ partial: !config.partial }],
    BRANCH: [{ cases: { true: "other", false: "default" } }],
    MAPPER: absorbsFailures ? [{ engine: { trigger: pick(["ALL_SUCCESS", "ALL_DONE"]) } }] : [],
  };
  return byType[typeOf(draft, id)] ?? [];
}

const EDITS = {
  add: (draft, editor) => insert(draft, editor.newId(), newNode(editor), editor),
  addBranch(draft, editor) {
    const id = editor.newId();
    const end = editor.pick([[], [`${id}:default > out`]]);
    return withNode(draft, id, newNode(editor), `${editor.pick(numberStreams(draft))} > ${id}`, ...end);
  },
  addGather(draft, { pick, newId }) {
    const [gather, sum] = [newId(), newId()];
    const gathering = withNode(draft, gather, ["GATHER"], `${pick(numberStreams(draft))} > ${gather}`);
    const mapping = (list: unknown) => digest(list);
    return withNode(
      gathering,
      sum,
      ["MAPPER", { mode: "PROJECTION", mapping }],
      `${gather}:default > ${sum}`,
      `${sum}:default > out`,
    );
  },
  remove: (draft, { pick }) => remove(draft, pick(movableIds(draft))),
  removeTapOrSleep(draft, { pick }) {
    const id = pick(movableIds(draft).filter((each) => isTapOrSleep(draft.nodes[each] as Node)));
    return id ? remove(draft, id) : undefined;
  },
  rename(draft, { pick }) {
    const id = pick(Object.keys(draft.nodes).filter((each) => !isDiscard(each)));
    return { ...draft, renames: { ...draft.renames, [id]: (draft.renames[id] ?? 0) + 1 } };
  },
  renameUndeclared(draft, { pick, newId }) {
    const [former, id] = [pick(innerIds(draft)), newId()];
    return former ? withNode(relabel(draft, { [former]: id }), id, draft.nodes[former] as Node) : undefined;
  },
  swap(draft, { pick }) {
    const ids = movableIds(draft);
    const edge = pick(
      edgesOf(draft).filter(({ source, target }) => ids.includes(source) && ids.includes(target)),
    );
    return edge && relabel(draft, { [edge.source]: edge.target, [edge.target]: edge.source });
  },
  relocate(draft, editor) {
    const id = editor.pick(movableIds(draft));
    return id ? insert(remove(draft, id), id, draft.nodes[id] as Node, editor) : undefined;
  },
  rewire(draft, { pick }) {
    const [chosen, stream] = [pathOf(pick(numberEdges(draft))), pick(numberStreams(draft))];
    return withEdges(draft, (edge) => pathOf(edge) === chosen && [`${stream} > ${edge.target}`]);
  },
  wire: (draft, { pick }) => ({
    ...draft,
    paths: [...draft.paths, `${pick(numberStreams(draft))} > ${pick(numberEdges(draft)).target}`],
  }),
  unwire(draft, { pick }) {
    const chosen = pick(draft.paths);
    return withEdges(draft, (edge) => pathOf(edge) === chosen && []);
  },
  routeErrors(draft, editor) {
    const id = editor.pick(innerIds(draft).filter((each) => typeOf(draft, each) === "STEP"));
    return id ? routeErrors(draft, id, editor) : undefined;
  },
  changeOption(draft, editor) {
    const id = editor.pick(innerIds(draft));
    const change = editor.pick(optionChanges(draft, id, editor));
    return change && withConfig(draft, id, change);
  },
  changeType(draft, { pick }) {
    const id = pick(innerIds(draft).filter((each) => typeOf(draft, each) === "WAIT_FOR_SIGNAL"));
    return id ? withNode(draft, id, slowSleep(pick)) : undefined;
  },
  restyle: (draft, { between }) => ({ ...draft, style: Math.floor(between(1, 1000)) }),
} satisfies Record<string, Edit>;

const EDIT_NAMES = Object.keys(EDITS) as (keyof typeof EDITS)[];
const CHOICES = [
  ...EDIT_NAMES,
  "add",
  "add",
  "add",
  "removeTapOrSleep",
  "rename",
  "changeOption",
  "changeOption",
] as const;

/** One valid edit, and its name. */
export function randomEdit(draft: Draft, editor: Editor): [Draft, string] {
  for (;;) {
    const name = editor.pick(CHOICES);
    const edited = EDITS[name](draft, editor);
    const result = edited && completed(edited);
    if (result) return [result, name];
  }
}

/** What a user does about a step that has failed: adds a retry option, or routes its errors. */
export function repair(draft: Draft, id: string, editor: Editor): Draft {
  if (typeOf(draft, id) !== "STEP") return draft;
  const retrying = withConfig(draft, id, { engine: { retry: { maxAttempts: 2, backoffMs: 0 } } });
  return completed(editor.pick([retrying, routeErrors(draft, id, editor)])) ?? draft;
}
