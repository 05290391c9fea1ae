import { type Command, InvalidArgumentError } from "commander";
import { type Duration, toMilliseconds } from "../../../sdk/format/duration.js";
import type { Tags } from "../../../sdk/model/execution.js";

export type Parser<Value> = (text: string) => Value;

const LARGEST_INT = 2 ** 31 - 1;
const SWITCHES = new Map([
  ...["true", "1", "yes", "on"].map((word) => [word, true] as const),
  ...["false", "0", "no", "off"].map((word) => [word, false] as const),
]);
const SIZE_UNITS = ["", "k", "m"];
// A payload is held as one string, and V8's longest is just under 512 MiB.
const LARGEST_SIZE = 500 * 2 ** 20;

export function wholeNumber(least: number, most = LARGEST_INT): Parser<number> {
  return (text) => {
    const value = Number(text);
    if (/^-?\d+$/.test(text) && value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** One of `choices`, in any letter case. */
export function choice<Choice extends string>(choices: readonly Choice[]): Parser<Choice> {
  return (text) => {
    const chosen = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase());
    if (chosen) return chosen;
    throw new InvalidArgumentError(`Give one of ${choices.join(", ")}.`);
  };
}

/** For a flag that may be given many times. */
export function addValue(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** Adds `name=value` to the tags of the earlier flags. The value may hold more equals signs. */
export function addTag(text: string, earlier: Tags = {}): Tags {
  const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Give a name and a value, such as customer=c-4711.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError("Give each tag only once.");
  return { ...earlier, [name]: value };
}

export function parseSwitch(text: string): boolean {
  const value = SWITCHES.get(text.toLowerCase());
  if (value === undefined) throw new InvalidArgumentError("Give true or false.");
  return value;
}

/** In milliseconds. The unit is required: `--retain 30` must not delete what is 30 milliseconds old. */
export function duration(least: Duration = 0): Parser<number> {
  return (text) => {
    let ms: number;
    try {
      ms = toMilliseconds(text as Duration);
    } catch {
      throw new InvalidArgumentError("Give a number and a unit (ms, s, m, h, d, w or y), such as 30s or 7d.");
    }
    if (ms < toMilliseconds(least)) throw new InvalidArgumentError(`Give ${least} or more.`);
    return ms;
  };
}

/** In bytes. `MB` and `MiB` both mean 2^20. */
export function parseSize(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([km])i?b|b)?$/.exec(text.toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** SIZE_UNITS.indexOf(unit));
  if (bytes >= 1 && bytes <= LARGEST_SIZE) return bytes;
  throw new InvalidArgumentError("Give bytes, or a size such as 512KiB or 16MiB, up to 500MiB.");
}

/** An empty value is usually a shell variable that is not set, and must not count as a flag that was left out. */
export function refuseEmptyValues(command: Command): void {
  const empty = command.options.find((option) =>
    [command.getOptionValue(option.attributeName())].flat().includes(""),
  );
  if (empty) throw new Error(`${empty.long} is empty. Give it a value, or leave it out.`);
}
