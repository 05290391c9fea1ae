import { z } from "zod";

/** A `Date`, milliseconds since 1970, or ISO 8601 text with a time zone. A date alone means its midnight in UTC. */
export type Time = Date | string | number;

const isoText = z.union([
  z.iso.datetime({ offset: true }),
  z.iso.datetime({ offset: true, precision: -1 }),
  z.iso.date(),
]);
const LATEST = Date.UTC(10_000, 0) - 1;

// As seconds these are the years 2001 to 2286, and as milliseconds a few weeks of 1970, which would be due at once.
const looksLikeSeconds = (time: number): boolean => time >= 1e9 && time < 1e10;

/** Returns milliseconds since 1970. For anything but a time, throws a `RangeError` whose message lacks a subject. */
export function toTime(value: unknown): number {
  if (typeof value === "number" && looksLikeSeconds(value))
    throw new RangeError("looks like seconds since 1970. Give milliseconds, or a Date");
  const isTime = value instanceof Date || typeof value === "number" || isoText.safeParse(value).success;
  const time = isTime ? new Date(value as Time).getTime() : Number.NaN;
  if (time <= LATEST) return time;
  throw new RangeError(
    'is not a time. Give a Date, milliseconds since 1970, or ISO 8601 text with a time zone, such as "2027-01-31T09:00:00Z", before the year 10,000',
  );
}
