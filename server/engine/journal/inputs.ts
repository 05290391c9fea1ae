import type { JsonText } from "../../../sdk/format/json.js";
import { changedText, LARGE_CHARS, type Payload } from "../../payloads/payload.js";
import { SharedValue } from "../../payloads/shared-value.js";
import type { ExecutionWithInput } from "../../store/executions.js";
import { familyOf, INPUT_ID } from "../../store/shared-values.js";
import type { Reads } from "../base/reads.js";
import { idIn, readResolver, referenceTo, resolverOf } from "./references.js";

// A shorter input takes little more room than a reference with a patch.
const SHARED_INPUT_CHARS = 100;

type InputColumns = Pick<ExecutionWithInput, "id" | "familyId" | "input" | "parsedInput">;

export interface Inputs {
  readonly sent: Payload;
  /** What the workflow's schema made of it. */
  readonly parsed: Payload;
}

function firstInput(input: string): Payload {
  const text = input as JsonText;
  return text.length < SHARED_INPUT_CHARS ? text : SharedValue.ofText(text, INPUT_ID);
}

/** The `parsedInput` to store for the first execution of a family. */
export function storedParsedInput(input: string, parsed: JsonText): string {
  const payload = changedText(parsed, firstInput(input));
  return typeof payload === "object" && payload.inlineChange ? referenceTo(payload, () => INPUT_ID) : parsed;
}

/** For the first execution of a family, which refers to nothing outside its row. */
export function ownInputs({ input, parsedInput }: Pick<InputColumns, "input" | "parsedInput">): Inputs {
  const sent = firstInput(input);
  if (parsedInput === null) return { sent, parsed: sent };
  const parsed = resolverOf(typeof sent === "string" ? [] : [sent])(parsedInput);
  const isLargeText = idIn(parsedInput) === undefined && parsed.length >= LARGE_CHARS;
  return { sent, parsed: isLargeText ? changedText(parsed as JsonText, sent) : parsed };
}

export async function readInputs(reads: Pick<Reads, "values">, row: InputColumns): Promise<Inputs> {
  if (row.familyId === null) return ownInputs(row);
  const { input, parsedInput } = row;
  const resolve = await readResolver(reads, familyOf(row), [input, parsedInput ?? input]);
  return { sent: resolve(input), parsed: resolve(parsedInput ?? input) };
}
