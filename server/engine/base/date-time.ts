import type { DateTime } from "../../../sdk/model/execution.js";

// The last moment that a Date can hold.
const END_OF_TIME = 8.64e15;

export function toDateTime(time: number): DateTime;
export function toDateTime(time: number | null): DateTime | null;
export function toDateTime(time: number | null): DateTime | null {
  return time === null ? null : new Date(Math.min(time, END_OF_TIME)).toISOString();
}
