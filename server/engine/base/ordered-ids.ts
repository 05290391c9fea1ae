import { randomInt } from "node:crypto";
import { v7 } from "uuid";
import { CLOCK_TOLERANCE_MS } from "./checked-time.js";

/**
 * Returns a function that makes version 7 UUIDs, each higher than the last. Left to itself, `uuid` would never again
 * use an earlier time than the latest that it has seen, however wrong that was.
 */
export function orderedIds(now: () => number): () => string {
  let msecs = 0;
  let seq = 0;
  return () => {
    const time = now();
    if (time > msecs || time < msecs - CLOCK_TOLERANCE_MS) [msecs, seq] = [time, randomInt(2 ** 30)];
    return v7({ msecs, seq: seq++ });
  };
}
