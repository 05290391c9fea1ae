/** A deploy goes from the first generation of the workflows to the second, and a rollback goes back. */
export type Generation = 1 | 2;

export const otherThan = (generation: Generation): Generation => (generation === 1 ? 2 : 1);

/** The nodes that the second generation renames, in every workflow that has them. */
const RENAMED: Record<string, string> = { price: "quote", triple: "multiply", credit: "deposit" };

export const idIn = (generation: Generation, id: string) => (generation === 2 && RENAMED[id]) || id;

/** The option `renamed` of a workflow that has these nodes. */
export function renamesIn(generation: Generation, ...ids: string[]) {
  const renames = ids.map((id) => [id, idIn(generation, id)]).filter(([id, renamed]) => id !== renamed);
  return renames.length > 0 ? (Object.fromEntries(renames) as Record<string, string>) : undefined;
}

/** The id that a node has in the first generation, by which the ledger and the checks know it. */
export const firstIdOf = (id: string) => Object.keys(RENAMED).find((first) => RENAMED[first] === id) ?? id;

export interface LineNode {
  id: string;
  /** A wait's signal has the wait's id as its name. */
  kind: "step" | "tap" | "wait";
  /** By default, both generations have it. */
  only?: Generation;
  /** In the second generation the step fails for some inputs, and its `errors` lead to this other step. */
  fallback?: string;
}

/** Workflows that are one line of nodes. Each list has the nodes of both generations, in order. */
const LINES = {
  // At either wait, it can move in both directions.
  order: [
    { id: "reserve", kind: "step" },
    { id: "log", kind: "tap", only: 1 },
    { id: "paid", kind: "wait" },
    { id: "price", kind: "step" },
    { id: "audit", kind: "tap", only: 2 },
    { id: "packed", kind: "wait" },
    { id: "fax", kind: "step", only: 1 },
    { id: "screen", kind: "step", only: 2 },
    { id: "send", kind: "step" },
  ],
  // A port may be wired behind an execution, but not unwired. So it follows a deploy, and a rollback holds it.
  shipment: [
    { id: "weigh", kind: "step", fallback: "weigh-by-hand" },
    { id: "collected", kind: "wait" },
    { id: "label", kind: "step", fallback: "label-by-hand" },
    { id: "dispatch", kind: "step" },
  ],
  // A step is added before the wait, so a deploy and a rollback both hold it.
  refund: [
    { id: "request", kind: "step" },
    { id: "review", kind: "step", only: 2 },
    { id: "approved", kind: "wait" },
    { id: "repay", kind: "step" },
  ],
} satisfies Record<string, LineNode[]>;

export type LineId = keyof typeof LINES;

export const LINE_IDS = Object.keys(LINES) as LineId[];

export const nodesOf = (lineId: LineId): readonly LineNode[] => LINES[lineId];

export const isIn = (generation: Generation, { only = generation }: LineNode) => only === generation;

export const waitsOf = (lineId: LineId) => nodesOf(lineId).filter(({ kind }) => kind === "wait");

export const failsIn = (generation: Generation, { fallback }: LineNode, n: number) =>
  generation === 2 && fallback !== undefined && n % 3 === 0;

/** A line's result. Each step adds its id, its function's generation and the last signal's data. */
export interface Trail {
  n: number;
  steps: { id: string; generation: Generation; signal: string | null }[];
}

export const signalData = (name: string, n: number) => `${name} ${n}`;
