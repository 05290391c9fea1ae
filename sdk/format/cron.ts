import { Cron, CronDate, CronPattern } from "croner";
import type { Schedule } from "./definition.js";
import { quote } from "./problem.js";

/** Returns the time of the first tick later than `after`, or `Infinity` if there is none. */
export type NextTick = (after: number) => number;

/** A change of a time zone's offset from UTC. All three are in milliseconds. */
interface ClockChange {
  readonly at: number;
  readonly oldOffset: number;
  readonly newOffset: number;
}

const MAX_PATTERN_LENGTH = 1_000;
/** Allows a step with only a start, such as `0/30`. */
const SYNTAX = { sloppyRanges: true };
/** Longer than any clock change, and less than half the time between two of them. */
const WINDOW_MS = 2 * 86_400_000;

/**
 * Throws if the pattern cannot be parsed. Croner only matches local times here. Its own handling of clock changes
 * (`fixedTimeRule`) depends on how the minutes are written, so that `0,30 2` and `0/30 2` would differ.
 */
export function compileSchedule({ cron, timeZone }: Pick<Schedule, "cron" | "timeZone">): NextTick {
  const matcher = new Cron(cron, { ...SYNTAX, utcOffset: 0 });
  const nextLocal: NextTick = (after) =>
    matcher.nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY;
  if (timeZone === undefined) return nextLocal;
  const { isHourly, isInterval } = classifyHours(new CronPattern(cron, undefined, SYNTAX));

  return function nextTick(after: number): number {
    const { at, oldOffset, newOffset } = clockChangeNear(after, timeZone);
    if (after < at) {
      const tick = nextLocal(after + oldOffset) - oldOffset;
      if (tick < at) return tick;
      const isSkipped = tick + oldOffset < at + newOffset;
      if (isSkipped && !isHourly) return at;
    }
    // When clocks go back, only an interval runs again in the local times that have already passed.
    const firstLocal = at + (isInterval ? newOffset : Math.max(oldOffset, newOffset));
    const tick = nextLocal(Math.max(after + newOffset, firstLocal - 1)) - newOffset;
    // The offset may change before a distant tick, so search again from shortly before it.
    return Number.isFinite(tick) && tick > after + WINDOW_MS ? nextTick(tick - WINDOW_MS) : tick;
  };
}

/** Returns what is wrong with a cron pattern, if anything. */
export function cronFault(cron: string): string | undefined {
  // Croner would read text with a colon as one date.
  if (cron.length > MAX_PATTERN_LENGTH || cron.includes(":"))
    return `${quote(cron)} is not a cron pattern, such as "0 6 * * MON-FRI"`;
  try {
    // From a fixed moment, so that a stored workflow stays valid once its last tick has passed.
    const tick = compileSchedule({ cron })(Date.UTC(2000, 0));
    return Number.isFinite(tick) ? undefined : `${quote(cron)} names a day that never comes`;
  } catch (error) {
    return `${quote(cron)} is not a cron pattern: ${(error as Error).message.replace(/^CronPattern: /, "")}`;
  }
}

/** An interval is every hour, or a step that covers the whole day. Any other pattern names fixed hours. */
function classifyHours({ pattern, hour }: CronPattern): { isHourly: boolean; isInterval: boolean } {
  const isHourly = !hour.includes(0);
  const fields = pattern.trim().split(/\s+/);
  const step = Number(/^[^,]*\/(\d+)$/.exec(fields[fields.length === 5 ? 1 : 2] as string)?.[1]);
  const [first, last] = [hour.indexOf(1), hour.lastIndexOf(1)];
  return { isHourly, isInterval: isHourly || (first < last && first < step && last + step > 23) };
}

/** Where the offset does not change within the window, this returns a change to the same offset, long ago. */
function clockChangeNear(time: number, timeZone: string): ClockChange {
  let [early, late] = [time - WINDOW_MS, time + WINDOW_MS];
  const [oldOffset, newOffset] = [offsetAt(early, timeZone), offsetAt(late, timeZone)];
  if (oldOffset === newOffset) return { at: Number.NEGATIVE_INFINITY, oldOffset, newOffset };
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (offsetAt(middle, timeZone) === oldOffset) early = middle;
    else late = middle;
  }
  return { at: late, oldOffset, newOffset };
}

function offsetAt(time: number, timeZone: string): number {
  const { year, month, day, hour, minute, second } = new CronDate(new Date(time), timeZone);
  return Date.UTC(year, month, day, hour, minute, second) - Math.floor(time / 1_000) * 1_000;
}
