import { field, type Prepared } from "./field.js";
import {
  ATTEMPT,
  EVENT,
  EXECUTION,
  MESSAGE,
  NODE_RUN,
  PAGE,
  pageField,
  relayPage,
  UNDO,
  WAIT,
} from "./selections.js";

/** Shorter than the idle timeouts of proxies and of this client. */
const LONG_POLL_MS = 25_000;

const byId = { id: "ID!" };
const byKey = { workflowId: "ID!", namespace: "String", key: "String!" };
const target = { executionId: "ID!" };
const inTree = { descendants: "Boolean" };
const waits = `waits(descendants: $descendants) { ${WAIT} }`;
const execution = `{ ${EXECUTION} }`;

export const START = field(
  "mutation",
  "start",
  {
    workflowId: "ID!",
    namespace: "String",
    input: "JSON",
    idempotencyKey: "String",
    priority: "Int",
    metadata: "JSON",
    tags: "JSON",
    startAt: "DateTime",
    ifRunning: "IfRunning",
  },
  "{ id }",
);

const signal = {
  name: "String!",
  nodeId: "ID",
  decision: "String",
  data: "JSON",
  waitId: "ID",
  idempotencyKey: "String",
  requestId: "String",
};
const receipt = "{ outcome executionId expiresAt }";

export const SIGNAL = field("mutation", "signal", { ...target, ...signal }, receipt);
export const SIGNAL_BY_KEY = field(
  "mutation",
  "signalByKey",
  { ...byKey, ...signal, keepForMs: "Float" },
  receipt,
);

export const SUMMARY = field("query", "execution", byId, execution);
export const SUMMARY_BY_KEY = field("query", "executionByKey", byKey, execution);
export const UNDOS = part(pageField("undos", UNDO), PAGE);
export const INPUT = part("input");
export const BLOCKED_BY = part("blockedBy");
export const NODES = part(`nodes { ${NODE_RUN} }`);
export const WAITS = part(waits, inTree);
export const ATTEMPTS = part(pageField("attempts", ATTEMPT, "nodeId: $nodeId"), { ...PAGE, nodeId: "ID!" });
export const RESULTS = part(pageField("results", MESSAGE), PAGE);
export const CHILDREN = part(pageField("children", EXECUTION), PAGE);
export const OUTPUT = part(`node(id: $nodeId) { ${pageField("output", MESSAGE)} }`, {
  ...PAGE,
  nodeId: "ID!",
});
export const HISTORY = part(
  pageField("events", EVENT, "nodeId: $nodeId, types: $types, descendants: $descendants"),
  {
    ...PAGE,
    ...inTree,
    nodeId: "ID",
    types: "[String!]",
  },
);
export const AWAIT_END = part(
  `awaitEnd(timeoutMs: ${LONG_POLL_MS}) { ${EXECUTION} results(first: 1) @include(if: $withResults) ${relayPage(MESSAGE)} }`,
  { withResults: "Boolean!" },
);

export const WATCH = field(
  "subscription",
  "execution",
  { ...byId, ...inTree },
  `{ ${EXECUTION} nodes { ${NODE_RUN} } ${waits} }`,
);
export const EVENTS = field(
  "subscription",
  "events",
  { ...target, ...inTree, after: "String" },
  `{ ${EVENT} }`,
);

/** Prepares a query for one field of an execution, under the alias `part`. */
function part<Nested extends string = never>(
  selection: string,
  nested?: Record<Nested, string>,
): Prepared<"id" | Nested> {
  return field("query", "execution", byId, `{ part: ${selection} }`, nested);
}
