import { z } from "zod";
import type { Problem } from "../definition.js";
import { isRecord } from "../json.js";
import { DEFAULT_PORT } from "../plan.js";
import { quote } from "../problem.js";
import {
  common,
  concurrent,
  type DeclaredPorts,
  idleLimit,
  idleLimitOf,
  type NodeType,
  nodeType,
  type Written,
} from "./node-type.js";
import { loopCondition } from "./syntax.js";
import { count, isoDuration, json, mapOf } from "./values.js";
import { offerType } from "./yukta-types.js";

/** Returns the node types by name. It is a function because the loop types are part of that map. */
type AllTypes = () => ReadonlyMap<string, NodeType>;

const shape = {
  ...common,
  targetPluginId: z
    .string()
    .describe("The type of node to repeat: any processor that takes messages one by one."),
  targetConfig: mapOf(json).optional().describe("The target's options."),
  exitCondition: loopCondition
    .optional()
    .describe("Ends the loop when true. Reads the latest result, #iterationCount and #elapsedTimeMs."),
  maxIterations: count.default(10).describe("The most iterations for one message."),
  maxDuration: isoDuration
    .nullable()
    .prefault("PT1M")
    .describe("Limit on the loop for one message, checked between iterations. Null for none."),
  delayInterval: isoDuration.prefault("PT0S").describe("The delay between iterations."),
  failureStrategy: z
    .enum(["ABORT", "RETRY", "SKIP", "ESCALATE"])
    .default("ABORT")
    .describe(
      "After a failed iteration: fail the message, go on from the same input, or fail the execution.",
    ),
  onLimit: z
    .enum(["CONTINUE", "FAIL"])
    .default("CONTINUE")
    .describe("Whether reaching a limit fails the message."),
  timeoutSeconds: idleLimit
    .optional()
    .describe("The idle limit, if it is not to be the target's. Null for none."),
};

const predicateOptions = z.strictObject({ ...shape, ...concurrent(1) });
const streamOptions = z.strictObject(shape);
type Parsed = z.output<typeof streamOptions>;

type Resolved<Options> = Omit<
  Options,
  "maxDuration" | "delayInterval" | "targetPluginId" | "targetConfig"
> & {
  maxDurationMs: number | null;
  delayIntervalMs: number;
  /** `options` is `targetConfig` as the target's schema parsed it. */
  target: { type: string; options: unknown };
  /** The target's ports for a message that is not a result. Such a message leaves the loop on the same port. */
  exitPorts: readonly string[];
};

type LoopType<Schema extends z.ZodType> = NodeType<z.ZodType<Resolved<z.output<Schema>>, z.input<Schema>>>;

export function canBeLooped(type: NodeType): boolean {
  return type.role === "processor" && !type.combines;
}

function loop<Schema extends z.ZodType<Parsed>>(
  description: string,
  schema: Schema,
  allTypes: AllTypes,
): LoopType<Schema> {
  const targetOf = ({ targetPluginId, targetConfig = {} }: Written): ReturnType<NodeType["target"]> => {
    const type = allTypes().get(targetPluginId as string);
    return type && canBeLooped(type) && isRecord(targetConfig) ? { type, config: targetConfig } : undefined;
  };
  const ports = (config: Written): DeclaredPorts => {
    const target = targetOf(config);
    const { diverted, setAside, mustBeWired = [] } = target?.type.ports(target.config) ?? {};
    // The target's other ports all become `default`.
    return {
      named: [DEFAULT_PORT],
      diverted,
      setAside,
      mustBeWired: setAside?.filter((port) => mustBeWired.includes(port)),
    };
  };
  const resolve = (parsed: Parsed): Resolved<Parsed> => {
    const { diverted = [], setAside = [] } = ports(parsed);
    const { maxDuration, delayInterval, targetPluginId, targetConfig = {}, ...options } = parsed;
    return {
      ...options,
      maxDurationMs: maxDuration,
      delayIntervalMs: delayInterval,
      target: { type: targetPluginId, options: allTypes().get(targetPluginId)?.options.parse(targetConfig) },
      exitPorts: [...diverted, ...setAside].filter((port) => typeof port === "string"),
    };
  };
  return nodeType<z.ZodType<Resolved<Parsed>>>({
    description,
    options: schema.transform(resolve),
    target: targetOf,
    ports,
    check: (config) => checkTarget(config, allTypes()),
    timeLimits({ target, timeoutSeconds }) {
      const inherited = allTypes().get(target.type)?.timeLimits(target.options) ?? {};
      if (timeoutSeconds === undefined) return inherited;
      const { idleLimitMs: _, ...others } = inherited;
      return { ...others, ...idleLimitOf({ timeoutSeconds }) };
    },
  }) as LoopType<Schema>;
}

function checkTarget({ targetPluginId, targetConfig }: Written, types: ReturnType<AllTypes>): Problem[] {
  const problems: Problem[] = [];
  const allowed = [...types].filter(([, type]) => canBeLooped(type)).map(([name]) => name);
  if (typeof targetPluginId === "string" && !allowed.includes(targetPluginId)) {
    const message = types.has(targetPluginId)
      ? `${targetPluginId} cannot be repeated; a loop's target is a processor that takes messages one by one`
      : `${quote(targetPluginId)} is not a node type${offerType(targetPluginId, allowed)}`;
    problems.push({ path: "targetPluginId", message });
  }
  const { engine, ordered } = isRecord(targetConfig) ? targetConfig : ({} as Written);
  const misplaced = "has no effect here; move it to the loop's own config";
  if (isRecord(engine)) problems.push({ path: "targetConfig.engine", message: misplaced });
  if (ordered !== undefined) problems.push({ path: "targetConfig.ordered", message: misplaced });
  return problems;
}

export function loopPredicate(allTypes: AllTypes): LoopType<typeof predicateOptions> {
  return loop("Repeats a node on its own output, and emits the final result.", predicateOptions, allTypes);
}

export function loopStream(allTypes: AllTypes): LoopType<typeof streamOptions> {
  return loop("Repeats a node on its own output, and emits all output as it comes.", streamOptions, allTypes);
}
