import type { JsonText } from "../../../sdk/format/json.js";
import type { Payload } from "../../payloads/payload.js";
import { SharedValue } from "../../payloads/shared-value.js";
import { INPUT_ID, INPUT_REFERENCE } from "../../store/shared-values.js";
import type { Reads } from "../base/reads.js";

// A reference is stored where a shared value's text would be: "@", the value's id unless it is the family's input,
// and then a short patch to it, if there is one. No JSON begins with "@".

/** A payload as it is stored: its text, or a reference. */
export type StoredPayload = string;

/** Gives a payload's stored form, and sees to it that what that refers to is stored with it. */
export type Refer = (payload: Payload) => StoredPayload;

/** Gives the payload for a stored form. */
export type Resolve = (stored: StoredPayload) => Payload;

const REFERENCE = /^@([\da-f-]*)/;

/** `idOf` gives the id of a value's row. */
export function referenceTo(value: SharedValue, idOf: (value: SharedValue) => string): StoredPayload {
  const id = idOf(value.stored);
  return (id === INPUT_ID ? INPUT_REFERENCE : `@${id}`) + (value.inlineChange?.patch ?? "");
}

/** The id of the value that it needs, if it is a reference. */
export function idIn(stored: StoredPayload): string | undefined {
  const id = REFERENCE.exec(stored)?.[1];
  return id === "" ? INPUT_ID : id;
}

/** `values` must have all that is referred to. */
export function resolverOf(values: readonly SharedValue[]): Resolve {
  const known = new Map(values.map((value) => [referenceTo(value, ({ id }) => id as string), value]));
  return (stored) => {
    const plain = REFERENCE.exec(stored)?.[0];
    if (plain === undefined) return stored as JsonText;
    const base = known.get(plain);
    if (!base) throw new Error(`The value ${plain} has not been read.`);
    const value = known.get(stored) ?? SharedValue.ofChange({ base, patch: stored.slice(plain.length) });
    known.set(stored, value);
    return value;
  };
}

export const resolveText: Resolve = resolverOf([]);

/** Reads the values that these stored payloads need. */
export async function readResolver(
  { values }: Pick<Reads, "values">,
  familyId: string,
  stored: readonly StoredPayload[],
): Promise<Resolve> {
  const ids = new Set(stored.flatMap((each) => idIn(each) ?? []));
  return resolverOf(await Promise.all([...ids].map((id) => values.read({ familyId, id }))));
}

/** A structure as JSON. Each shared value in it is null there, and follows as two more fields: its path and reference. */
export function encodeStructure(structure: unknown, refer: Refer): string {
  const path: string[] = [];
  let fields = JSON.stringify(structure);
  const visit = (holder: object): void => {
    for (const key in holder) {
      const value: unknown = holder[key as keyof object];
      if (typeof value !== "object" || value === null) continue;
      path.push(key);
      if (value instanceof SharedValue) fields += `\t${JSON.stringify(path)}\t${refer(value)}`;
      else visit(value);
      path.pop();
    }
  };
  if (fields.includes("null")) visit(structure as object);
  return fields;
}

export function decodeStructure([json, ...fields]: readonly string[], resolve: Resolve): unknown {
  const structure = JSON.parse(json as string);
  for (let at = 0; at < fields.length; at += 2) {
    const path: string[] = JSON.parse(fields[at] as string);
    const key = path.pop() as string;
    path.reduce((holder, step) => holder[step], structure)[key] = resolve(fields[at + 1] as string);
  }
  return structure;
}
