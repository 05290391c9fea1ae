import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { ParsedReference } from "../../sdk/format/node-types/values.js";
import type { Link, PlanNode } from "../../sdk/format/plan.js";
import { fieldsOf } from "./join.js";

// Which changes to a node leave the messages that it has handled valid.

type Options = Readonly<Record<string, unknown>>;

/** Time-outs, concurrency, limits and undos, and the options that have no effect or follow from others. */
const FREE_OPTIONS: ReadonlySet<string> = new Set([
  "timeoutSeconds",
  "timeout",
  "timeoutMs",
  "until",
  "undo",
  "limit",
  "maxDurationMs",
  "earlySignalSeconds",
  "keepExpectedSignals",
  "concurrency",
  "ordered",
  "maxIterations",
  "parallel",
  "allowAfterHeavy",
  "exitPorts",
]);

const ROUTING_OPTIONS: ReadonlySet<string> = new Set(["onError", "onReject", "onTimeout"]);

/** Whether it is a `tap` or a `sleep`, which passes each message on as it came. */
export function isPassThrough({ type, options }: PlanNode): boolean {
  return type === "DELAY" || (type === "STEP" && (options as NodeOptions<"STEP">).output === "KEEP");
}

/** Whether the builder added it to end a branch. These are numbered in order, so their ids mean nothing. */
export function isGeneratedDiscard({ type, id }: PlanNode): boolean {
  return type === "DISCARD_TERMINAL" && id.startsWith("$discard-");
}

/** A JOIN's input for each of its fields. Undefined for a node that treats all its inputs alike. */
export function inputsByField(node: PlanNode): Link[] | undefined {
  return joinFields(node)?.map(({ input }) => node.inputs[input] as Link);
}

function joinFields(node: PlanNode): ReturnType<typeof fieldsOf> | undefined {
  return node.type === "JOIN" ? fieldsOf(node.options as NodeOptions<"JOIN">, node) : undefined;
}

/** Whether it repeats another node, and so keeps that node's state for each message. */
export function isLoop({ type }: PlanNode): boolean {
  return type === "LOOP_PREDICATE" || type === "LOOP_STREAM";
}

/** A function's name has its node's id in it, and so changes with a rename. */
function withoutNames(value: unknown): unknown {
  if (value instanceof ParsedReference) return ParsedReference;
  if (Array.isArray(value)) return value.map(withoutNames);
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withoutNames(member)]))
    : value;
}

function mayChange(name: string, before: unknown, after: unknown): boolean {
  if (FREE_OPTIONS.has(name)) return true;
  // Wiring a port turns it on.
  if (ROUTING_OPTIONS.has(name) && after === "ROUTE") return true;
  // A parent that named no revision of its child has been starting the current one.
  if ((name === "errorPort" || name === "revision") && before === undefined) return true;
  return isDeepStrictEqual(withoutNames(before), withoutNames(after));
}

function firstChanged(before: Options, after: Options): string | undefined {
  for (const name of new Set([...Object.keys(before), ...Object.keys(after)])) {
    if (name === "target" && isRecord(before.target) && isRecord(after.target)) {
      if (before.target.type !== after.target.type) return "targetPluginId";
      const changed = firstChanged(before.target.options as Options, after.target.options as Options);
      if (changed) return `targetConfig.${changed}`;
    } else if (!mayChange(name, before[name], after[name])) return name;
  }
  return undefined;
}

function optionsOf(node: PlanNode): Options {
  const { engine, ...options } = node.options as Options;
  const { onError, trigger } = node.policy;
  const fields = joinFields(node)?.map(({ label }) => label);
  // On a FILTER, `engine` may be the name of a language.
  return { ...options, engine: engine === "SIMPLE", onError, trigger, fields };
}

/** The first option of a node that differs in a way that affects what it emits. Both must be of one type. */
export function changedOption(before: PlanNode, after: PlanNode): string | undefined {
  return firstChanged(optionsOf(before), optionsOf(after));
}
