import { z } from "zod";
import type { Problem } from "../definition.js";
import { secondsToMilliseconds } from "../duration.js";
import { DEFAULT_PORT, type NodePolicy, type PlanNode } from "../plan.js";
import { engineOptions } from "./engine-options.js";
import { count, port, seconds } from "./values.js";

/** A `config` that has not been validated. Checks read this, not the parsed one, so that all problems are reported. */
export type Written = Readonly<Record<string, unknown>>;

/** Entries that are not text are ignored, so options can be passed on unchecked. */
export interface DeclaredPorts {
  readonly named: readonly unknown[];
  /** The ports for a message that is not a result, such as an `errorPort`. */
  readonly diverted?: readonly unknown[];
  /** Like `diverted`, but only an edge that names the port carries its messages. */
  readonly setAside?: readonly unknown[];
  readonly mustBeWired?: readonly unknown[];
  /** Whether any other name is a port too. */
  readonly open?: boolean;
}

export type TimeLimits = Pick<NodePolicy, "idleLimitMs" | "elementTimeoutMs">;

/** The definition of a node type. Validation, planning, TypeScript types and the JSON Schema derive from it. */
export interface NodeType<Schema extends z.ZodType = z.ZodType> {
  readonly description: string;
  readonly role: Exclude<PlanNode["role"], "retired">;
  readonly options: Schema;
  /** Whether it combines messages, and so cannot be a loop's target. */
  readonly combines: boolean;
  readonly givesResults: boolean;
  ports(config: Written): DeclaredPorts;
  /** Rules that span several options. Paths start inside `config`. */
  check(config: Written): Iterable<Problem>;
  /** The node that it runs inside itself, as a loop does. */
  target(config: Written): { readonly type: NodeType; readonly config: Written } | undefined;
  /** The default limits, which `config.engine` can override. */
  timeLimits(options: z.output<Schema>): TimeLimits;
}

type Declaration<Schema extends z.ZodType> = Pick<NodeType<Schema>, "description" | "options"> &
  Partial<NodeType<Schema>>;

/** Declares a node type. By default it is a processor of single messages, with one port and an idle limit. */
export function nodeType<Schema extends z.ZodType>(declaration: Declaration<Schema>): NodeType<Schema> {
  return {
    role: "processor",
    combines: false,
    givesResults: false,
    ports: () => ({ named: [DEFAULT_PORT] }),
    check: () => [],
    target: () => undefined,
    timeLimits: (options) => idleLimitOf(options as { timeoutSeconds: number | null }),
    ...declaration,
  };
}

export function idleLimitOf({ timeoutSeconds }: { timeoutSeconds: number | null }): TimeLimits {
  return timeoutSeconds === null ? {} : { idleLimitMs: secondsToMilliseconds(timeoutSeconds) };
}

export const idleLimit = seconds
  .nullable()
  .describe("The idle limit: how long the node may work without output or progress. Null for none.");

/** Marks an option that JSON may have, but that neither the builder nor an editor offers. */
export const NO_EFFECT = { description: "Accepted, with no effect.", deprecated: true };

/** The options of every node. A type spreads them first, and may then give one another default or meaning. */
export const common = {
  engine: engineOptions.optional(),
  timeoutSeconds: seconds.nullable().default(30).meta(NO_EFFECT),
};

/** The options of a type that can work on several messages at once. */
export function concurrent(defaultCount: number): {
  concurrency: z.ZodDefault<typeof count>;
  ordered: z.ZodDefault<z.ZodBoolean>;
} {
  return {
    concurrency: count.describe("How many messages the node works on at once.").default(defaultCount),
    ordered: z
      .boolean()
      .default(true)
      .describe(
        "Whether output keeps the order of the input. If not, each message leaves when it is done, and frees its slot while it waits for a time or a signal.",
      ),
  };
}

/** The options of a type whose expressions may fail on a message. */
export const evaluationFailure = {
  strictMode: z
    .boolean()
    .default(true)
    .describe("Whether a message that cannot be evaluated is an error when there is no errorPort."),
  errorPort: port.optional().describe("The port for a message that cannot be evaluated."),
};

export const parallel = z.boolean().default(true).meta(NO_EFFECT);

export function requires(config: Written, option: string, when: string): Problem[] {
  return config[option] === undefined ? [{ path: option, message: `is required ${when}` }] : [];
}

/** For options that exclude each other. */
export function atMostOne(config: Written, options: readonly string[]): Problem[] {
  const [first, ...others] = options.filter((option) => config[option] != null);
  return others.map((path) => ({ path, message: `cannot be given together with ${first}` }));
}
