import { type Json, type JsonText, parseJson, stringifyJson } from "../../sdk/format/json.js";
import { countValues } from "../../sdk/format/json-text.js";
import { applyPatch } from "./patch.js";
import { deepCopy } from "./plain-values.js";
import { Size } from "./size.js";

/** A patch up to this length is written wherever its value is, and gets no row of its own. */
export const INLINE_PATCH_CHARS = 256;

// Memory is counted in characters, and a parsed value takes more. One with fewer characters for each value is kept as text.
const CHARS_PER_VALUE = 10;
const FREE_VALUES = 32;

export interface Change {
  readonly base: SharedValue;
  readonly patch: string;
}

const isDense = (values: number, chars: number): boolean => (values - FREE_VALUES) * CHARS_PER_VALUE > chars;

/** A value that is stored once, and that any number of messages refer to. It never changes. */
export class SharedValue {
  /** The length of its JSON text, perhaps without that of its escapes. */
  readonly length: number;
  /** How much has to be read to restore it, bases included. */
  readonly readCost: number;
  /** Of its row, once it has one. */
  id: string | undefined;
  /** How it was made, until it has a row. */
  change: Change | undefined;
  /** It has one of these two. */
  #text: JsonText | undefined;
  #value: Json | undefined;
  #count: number | undefined;

  private constructor(length: number, readCost: number) {
    this.length = length;
    this.readCost = readCost;
  }

  static ofText(text: JsonText, id?: string): SharedValue {
    const shared = new SharedValue(text.length, text.length);
    shared.#text = text;
    shared.id = id;
    return shared;
  }

  /** Nobody may change `value` afterwards. */
  static ofValue(value: Json, readCost: number): SharedValue {
    const size = new Size().add(value);
    const text = isDense(size.values, size.chars) ? stringifyJson(value) : undefined;
    const shared = new SharedValue(text?.length ?? size.chars, readCost);
    shared.#text = text;
    shared.#value = text === undefined ? value : undefined;
    shared.#count = size.values;
    return shared;
  }

  /** `baseValue` saves parsing the base again. */
  static ofChange(change: Change, baseValue: Json = change.base.value()): SharedValue {
    const { value, cost } = applyPatch(baseValue, change.patch);
    const shared = SharedValue.ofValue(value, change.base.readCost + cost);
    shared.change = change;
    return shared;
  }

  /** The change that is written in place of an id, if it is short enough. */
  get inlineChange(): Change | undefined {
    return this.change && this.change.patch.length <= INLINE_PATCH_CHARS ? this.change : undefined;
  }

  /** The value that has or gets a row: this one, or the base of its inline change. */
  get stored(): SharedValue {
    return this.inlineChange?.base ?? this;
  }

  get valueCount(): number {
    this.#count ??= countValues(this.text());
    return this.#count;
  }

  text(): JsonText {
    return this.#text ?? stringifyJson(this.#value as Json);
  }

  /** Others may have the same, so it must not be changed. */
  value(): Json {
    if (this.#text === undefined) return this.#value as Json;
    const value = parseJson(this.#text);
    this.#count ??= new Size().add(value).values;
    if (!isDense(this.#count, this.length)) [this.#value, this.#text] = [value, undefined];
    return value;
  }

  copy(): Json {
    const value = this.value();
    return this.#text === undefined ? deepCopy(value) : value;
  }

  /** For a reader that asks only once, so that it is not worth keeping parsed. */
  copyOnce(): Json {
    return this.#text === undefined ? this.copy() : parseJson(this.#text);
  }

  /** Whoever writes a structure that holds it writes a reference beside that. */
  toJSON(): null {
    return null;
  }
}
