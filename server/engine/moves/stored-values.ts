import {
  isRecord,
  type Json,
  type JsonObject,
  type JsonText,
  parseJson,
  stringifyJson,
} from "../../../sdk/format/json.js";
import { formatPath, hideDataKeys, quote } from "../../../sdk/format/problem.js";
import { isSameSchema } from "../../../sdk/format/same-schema.js";
import type { Workflow } from "../../../sdk/format/workflow.js";
import type { StoredValues } from "../../../sdk/model/deploy-check.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import { copyValue } from "../../payloads/payload.js";
import type { SignalContent } from "../../store/schema.js";
import type { Reads } from "../base/reads.js";
import { parseOmittedInput, parseStoredSignal, parseWith, placesOf } from "../base/user-data.js";
import { nameOfSignal } from "../catalog/compiled-workflow.js";
import { readInputs } from "../journal/inputs.js";
import { readEntries } from "../journal/read-rows.js";
import type { Placement } from "./placement.js";

/**
 * A schema is run again only if it has changed, since it may have side effects or depend on the time. One that gives
 * no JSON Schema may have.
 */
export function mayHaveChanged(
  before: JsonObject | null | undefined,
  after: JsonObject | null | undefined,
): boolean {
  return after != null && (Object.keys(after).length === 0 || !isSameSchema(before, after));
}

/** A signal's content as its sender gave it, for the execution's owner to parse. */
export function asSent({ decision, by, data, sent = data }: SignalContent): SignalContent {
  return { decision, by, data: sent, isUnparsed: true };
}

function formsOf({ data, sent = data, isUnparsed }: Pick<SignalContent, "data" | "sent" | "isUnparsed">): {
  sent: Json;
  inUse?: Json;
} {
  return isUnparsed ? { sent } : { sent, inUse: data };
}

/** The input and signals that must be checked against the new graph's schemas, if there are any. */
export async function readStoredValues(
  reads: Reads,
  executionId: string,
  placement: Placement,
): Promise<StoredValues | undefined> {
  const {
    match: { from, to },
    progress,
    kept,
  } = placement;
  const signals: StoredValues["signals"][number][] = [];
  for (const { node, signal } of to.signalNodes) {
    const former = kept.get(node);
    const changed = signal.names.filter((name) =>
      mayHaveChanged(from.schemas.signals[name], to.schemas.signals[name]),
    );
    if (!former || changed.length === 0) continue;
    const add = (name: string, content: Parameters<typeof formsOf>[0] | null): void => {
      if (content && changed.includes(name)) signals.push({ nodeId: node.id, name, ...formsOf(content) });
    };
    for (const row of progress.inboxOf(former)) add(nameOfSignal(row, signal), row.content);
    if (!progress.isBehind(former)) continue;
    // The data of a signal that was taken travels on with its message.
    for await (const entry of readEntries(reads, executionId, [former.index], {
      after: 0,
      events: true,
    }))
      if (entry.kind === "event" && entry.event.type === "SignalTaken") add(entry.event.name, entry.event);
  }
  const isInUse = [...kept.values()].some((old) => old.role === "trigger" && progress.isReached(old));
  // An upgrade that runs everything again starts from what the new schema makes of the input.
  const isParsedAnew = to.schemas.input !== null && placement.rerun.size > 0 && !isInUse;
  if (!isParsedAnew && !mayHaveChanged(from.schemas.input, to.schemas.input))
    return signals.length > 0 ? { signals } : undefined;
  const row = await reads.withInput(executionId);
  if (!row) throw unknownExecution(executionId);
  const inputs = await readInputs(reads, row);
  const sent = row.inputOmitted ? undefined : copyValue(inputs.sent);
  return { signals, input: { sent, inUse: isInUse ? copyValue(inputs.parsed) : undefined } };
}

const kindOf = (value: Json): string =>
  value === null ? "null" : Array.isArray(value) ? "list" : typeof value;

/**
 * `inUse` with what the new schema has `parsed` differently: a new default, or a value that it now converts. A value
 * that was not `sent` may be computed anew each time, so that stays unless its type has changed.
 */
function withChanges(
  { inUse, parsed, sent }: { inUse: Json | undefined; parsed: Json; sent: Json | undefined },
  onChange: (verb: "adds a" | "changes the", keys: PropertyKey[]) => void,
  keys: PropertyKey[] = [],
): Json {
  const at = (value: Json | undefined, key: string | number): Json | undefined =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key)
      ? (value as JsonObject)[key]
      : undefined;
  const inside = (value: Json, key: string | number): Json =>
    withChanges({ inUse: at(inUse, key), parsed: value, sent: at(sent, key) }, onChange, [...keys, key]);
  if (Array.isArray(inUse) && Array.isArray(parsed) && inUse.length === parsed.length)
    return parsed.map(inside);
  if (isRecord(inUse) && isRecord(parsed)) {
    const fields = Object.entries(parsed as JsonObject).map(([key, value]) => [key, inside(value, key)]);
    return { ...inUse, ...Object.fromEntries(fields) };
  }
  if (inUse !== undefined && (inUse === parsed || (sent === undefined && kindOf(inUse) === kindOf(parsed))))
    return inUse;
  onChange(inUse === undefined ? "adds a" : "changes the", keys);
  return parsed;
}

export interface CheckedValues {
  /** A sentence, if the input does not fit. No upgrade gets past that. */
  readonly refusal?: string;
  /** A sentence, if anything else makes a move unsafe. */
  readonly misfit?: string;
  /** The input to go on with, if it was checked. */
  readonly parsedInput?: JsonText;
}

/** Runs the new graph's schemas on the values. */
export async function checkStoredValues(
  code: Workflow,
  { input, signals }: StoredValues,
  maxBytes: number,
): Promise<CheckedValues> {
  let misfit: string | undefined;
  const merge = (what: string, sent: Json | undefined, inUse: Json, parsed: JsonText): Json =>
    withChanges({ inUse, parsed: parseJson(parsed), sent }, (verb, keys) => {
      const place = keys.length > 0 ? ` at ${hideDataKeys(formatPath(keys))}` : "";
      misfit ??= `The new schema of ${what} ${verb} value${place}, which messages under way do not have.`;
    });
  const doesNotFit = (what: string, error: unknown): string => {
    if (!(error instanceof MillraceError)) throw error;
    return `The new schema of ${what} refuses what was sent${placesOf(error)}.`;
  };

  let parsedInput: JsonText | undefined;
  if (input && code.inputSchema) {
    const { inputSchema } = code;
    try {
      parsedInput = await (input.sent === undefined
        ? parseOmittedInput(inputSchema, maxBytes)
        : parseWith(inputSchema, "The input", stringifyJson(input.sent), maxBytes));
    } catch (error) {
      return { refusal: doesNotFit("the input", error) };
    }
    if (input.inUse !== undefined)
      parsedInput = stringifyJson(merge("the input", input.sent, input.inUse, parsedInput));
  }
  for (const { nodeId, name, sent, inUse } of signals) {
    const schema = code.signalSchemas.get(name);
    if (!schema) continue;
    const what = `the signal ${quote(name)} of node ${quote(nodeId)}`;
    try {
      const parsed = await parseStoredSignal(schema, sent, maxBytes);
      if (inUse !== undefined) merge(what, sent, inUse, parsed);
    } catch (error) {
      misfit ??= doesNotFit(what, error);
    }
  }
  return { misfit, parsedInput };
}
