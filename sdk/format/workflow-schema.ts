import { z } from "zod";
import { cronFault } from "./cron.js";
import { MAX_EDGES, MAX_NODES, MAX_SCHEDULES, MAX_TAGS } from "./limits.js";
import { action } from "./node-types/action.js";
import { expression, expressionFault } from "./node-types/syntax.js";
import {
  checkedText,
  count,
  functionReference,
  id,
  json,
  mapOf,
  milliseconds,
  name,
} from "./node-types/values.js";
import { quote } from "./problem.js";

function timeZoneFault(timeZone: string): string | undefined {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return undefined;
  } catch {
    return `${quote(timeZone)} is not a time zone; use an IANA name such as "Europe/Berlin"`;
  }
}

const anyObject = z.object({}).meta({ additionalProperties: true });
const descriptive = json.optional().describe("For people and tools. It has no effect.");

const schedule = z.strictObject({
  cron: checkedText(cronFault).describe("When to start: five fields, or six with seconds first."),
  timeZone: checkedText(timeZoneFault).optional().describe("An IANA time zone; the default is UTC."),
  input: json.optional().describe("The input of each execution."),
});

/** The schema of a node without its options, which the schema of its type checks. */
export const nodeSchema = z.strictObject({
  nodeId: id.describe("Names the node within its workflow."),
  type: z.string().describe("What the node does."),
  config: anyObject.optional().describe("The options of its type."),
  group: descriptive,
  color: descriptive,
});

const edge = z.strictObject({
  source: z.string().describe("The node that messages leave."),
  target: z.string().describe("The node that they reach."),
  sourcePort: z
    .string()
    .optional()
    .describe("The one port to carry. Without it, or with `*`, all but the messages that are set aside."),
});

export const workflowSchema = z.strictObject({
  $schema: descriptive,
  workflowId: id.describe("Names the workflow within its namespace."),
  description: z.string().optional().describe("What the workflow is for."),
  revision: count
    .max(2 ** 31 - 1)
    .optional()
    .describe("Raise it when the functions change what they pass each other."),
  renamed: mapOf(id, { key: id })
    .optional()
    .describe(
      "From a node's former id to its present one, so that executions under way can move to this graph.",
    ),
  autoResume: z
    .boolean()
    .optional()
    .describe("Resume an execution that a crash aborted, without being asked."),
  deadlineMs: milliseconds.optional().describe("Limit on an execution from its start."),
  concurrency: z
    .strictObject({
      limit: count.max(2 ** 31 - 1).describe("How many executions may run at once for each key."),
      key: expression.optional().describe("Computed from the input, which it reads as `payload`."),
    })
    .optional()
    .describe("Queues the executions past a limit."),
  key: expression
    .optional()
    .describe(
      "Computes the key, which one execution holds at a time, from the input. It reads that as `payload`.",
    ),
  tags: z
    .union([functionReference, mapOf(checkedText(expressionFault), { key: name, atMost: MAX_TAGS })])
    .optional()
    .describe("An expression for each tag, which reads the input as `payload`."),
  debounce: z
    .strictObject({
      key: expression.optional().describe("Computed from the input, which it reads as `payload`."),
      periodMs: milliseconds.describe("It begins once no start with its key has come for this long."),
      maxWaitMs: milliseconds.optional().describe("It begins this long after its first start at the latest."),
    })
    .refine(({ periodMs, maxWaitMs = periodMs }) => maxWaitMs >= periodMs, {
      path: ["maxWaitMs"],
      message: "is below the period, which it would cut short; raise it or leave it out",
    })
    .optional()
    .describe("Makes one execution, with the last input, of starts that come close together."),
  undo: z
    .enum(["auto", "manual"])
    .optional()
    .describe("With `manual`, a failure is undone only when somebody asks."),
  onEnd: action
    .optional()
    .describe("Runs once an execution has ended. Its payload is { status, error, undo, key, tags }."),
  schedules: z.array(schedule).max(MAX_SCHEDULES).optional().describe("Each starts one execution a tick."),
  nodes: z.array(nodeSchema).max(MAX_NODES).describe("The graph's nodes."),
  edges: z.array(edge).max(MAX_EDGES).describe("The graph's edges."),
  groupColors: descriptive,
});

export const bundleSchema = z.strictObject({
  $schema: descriptive,
  sessionId: id.optional().describe("The namespace."),
  workflows: mapOf(anyObject, { atLeast: 1 }).describe("The workflows by id."),
  name: descriptive,
  description: descriptive,
  initiator: descriptive,
  projectPath: descriptive,
  tags: descriptive,
});
