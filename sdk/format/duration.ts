import { MAX_DURATION_MS } from "./limits.js";

const DAY = 86_400_000;
const UNITS = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: DAY, w: 7 * DAY, y: 365 * DAY };
type Unit = keyof typeof UNITS;

/** Milliseconds, or text such as `"500ms"`, `"30s"`, `"5m"`, `"2h"`, `"3d"`, `"1w"` or `"1y"` (365 days). */
export type Duration = number | `${number}${Unit}`;

const TEXT = /^(\d+(?:\.\d+)?|\.\d+) ?(ms|[smhdwy])$/;

/** Returns whole milliseconds. For an invalid duration, throws a `RangeError` that describes the format. */
export function toMilliseconds(duration: Duration): number {
  const [, amount, unit] = typeof duration === "number" ? [] : (TEXT.exec(duration) ?? []);
  const ms = typeof duration === "number" ? duration : Number(amount) * UNITS[unit as Unit];
  if (ms >= 0 && ms <= MAX_DURATION_MS) return wholeMilliseconds(ms);
  const shown = typeof duration === "string" ? JSON.stringify(duration) : String(duration);
  throw new RangeError(
    `${shown} is not a duration. Give milliseconds, or a number and a unit (${Object.keys(UNITS).join(", ")}) ` +
      'such as "3d", from zero to 1,000 years.',
  );
}

/** Rounds, but never rounds a positive duration to zero. */
export function wholeMilliseconds(ms: number): number {
  return ms > 0 ? Math.max(1, Math.round(ms)) : 0;
}

export function secondsToMilliseconds(seconds: number): number {
  return wholeMilliseconds(seconds * UNITS.s);
}

// Years and months are not accepted: they have no fixed length, and `P1M` is usually a mistake for `PT1M`.
export const ISO_DURATION =
  /^P(?!$)(?:(\d+)W)?(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$/;
const ISO_UNITS = [UNITS.w, UNITS.d, UNITS.h, UNITS.m, UNITS.s];

/** Takes text that matches `ISO_DURATION`. */
export function fromIsoDuration(text: string): number {
  const [, ...amounts] = ISO_DURATION.exec(text) ?? [];
  return wholeMilliseconds(
    ISO_UNITS.reduce((sum, unit, place) => sum + unit * Number(amounts[place] ?? 0), 0),
  );
}

export function toIsoDuration(duration: Duration): string {
  return `PT${toMilliseconds(duration) / UNITS.s}S`;
}
