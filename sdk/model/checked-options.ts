import { isRecord } from "../format/json.js";
import { offer, quote } from "../format/problem.js";
import { MillraceError } from "./errors.js";

/** The command itself checks the value of an option whose type is `other`. */
export type OptionType = "boolean" | "number" | "string" | "other";

type OptionTypes = Readonly<Record<string, OptionType>>;

const other = (...names: string[]): OptionTypes => Object.fromEntries(names.map((name) => [name, "other"]));

export const START_OPTIONS: OptionTypes = other(
  "idempotencyKey",
  "priority",
  "metadata",
  "tags",
  "startAt",
  "ifRunning",
  "transaction",
);
export const ANSWER_OPTIONS: OptionTypes = other("decision", "data", "idempotencyKey");
export const SIGNAL_OPTIONS: OptionTypes = { ...ANSWER_OPTIONS, ...other("waitId", "nodeId", "transaction") };

function refuse(message: string): never {
  throw new MillraceError("BAD_INPUT", message);
}

/** A misspelt option must not be ignored: without its `decision` a signal approves, and without `dryRun` a command acts. */
export function checkOptions(command: string, options: unknown, ...known: readonly OptionTypes[]): void {
  if (options === undefined) return;
  const names = (): string[] => known.flatMap(Object.keys);
  if (!isRecord(options))
    refuse(`The options of ${command} must be an object. It takes ${names().join(", ")}.`);
  for (const [name, value] of Object.entries(options)) {
    const type = known.find((types) => Object.hasOwn(types, name))?.[name];
    if (!type) refuse(`${command} has no option ${quote(name)}${offer(name, names())}`);
    if (type !== "other" && value !== undefined && typeof value !== type)
      refuse(`${name} must be a ${type}.`);
  }
}

export function checkNodeId(command: string, nodeId: unknown): void {
  if (typeof nodeId !== "string") refuse(`The first argument of ${command} must be a node's id.`);
}
