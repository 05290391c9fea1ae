import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compileSchedule } from "../../sdk/format/cron.js";
import { validateWorkflow } from "../../sdk/index.js";

const MINUTE = 60_000;
const DAY = 1_440 * MINUTE;

function ticks(cron: string, timeZone: string | undefined, from: string, count: number) {
  const next = compileSchedule({ cron, timeZone });
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = next(time);
    return Number.isFinite(time) ? new Date(time).toISOString().slice(0, 16) : "never";
  });
}

const range = (from: number, to: number, step = 1) =>
  Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => from + index * step);

describe("across clock changes", () => {
  // Berlin's clocks change at 01:00 UTC on both days.
  test.each([
    ["30 2,14 * * *", "2027-03-28", ["01:00", "12:30"]],
    ["0/30 2-3 * * *", "2027-03-28", ["01:00", "01:30"]],
    ["0 */2 * * *", "2027-03-28", ["01:00", "02:00"]],
    ["30 * * * *", "2027-03-28", ["00:30", "01:30"]],
    ["30 2,14 * * *", "2027-10-31", ["00:30", "13:30"]],
    ["*/30 2,14 * * *", "2027-10-31", ["00:30", "13:00"]],
    ["30 */2 * * *", "2027-10-31", ["00:30", "01:30", "03:30"]],
    ["0 30 */2 * * *", "2027-10-31", ["00:30", "01:30", "03:30"]],
    ["@hourly", "2027-10-31", ["01:00", "02:00"]],
  ])("%s in Berlin on %s runs at %j UTC", (cron, day, times) => {
    expect(ticks(cron, "Europe/Berlin", `${day}T00:00Z`, times.length)).toEqual(
      times.map((time) => `${day}T${time}`),
    );
  });

  test("a tick that is months away has the offset of its own day", () => {
    expect(ticks("30 2 28 3,7,12 *", "Europe/Berlin", "2027-01-01T00:00Z", 3)).toEqual([
      "2027-03-28T01:00",
      "2027-07-28T00:30",
      "2027-12-28T01:30",
    ]);
  });

  const minuteFields = { "0": [0], "30": [30], "15,45": [15, 45], "0/30": [0, 30], "*/15": [0, 15, 30, 45] };
  const intervals = {
    "*": range(0, 23),
    "0-23": range(0, 23),
    "*/2": range(0, 23, 2),
    "1/2": range(1, 23, 2),
    "0-23/12": [0, 12],
  };
  const fixed = { "1-3": [1, 2, 3], "0-4/2": [0, 2, 4], "2/1": range(2, 23), "*/24": [0] };
  const hourField = fc.oneof(
    fc.constantFrom(...Object.entries(intervals), ...Object.entries(fixed)),
    fc.subarray([0, 1, 2, 3, 14, 23], { minLength: 1 }).map((hours) => [hours.join(), hours] as const),
  );

  test.each([
    ["Europe/Berlin", "2027-03-28"],
    ["Europe/Berlin", "2027-10-31"],
    ["America/New_York", "2027-11-07"],
    ["America/Santiago", "2024-09-08"],
    ["America/Santiago", "2024-04-07"],
    ["America/Havana", "2024-11-03"],
    ["Australia/Lord_Howe", "2024-10-06"],
    ["Australia/Lord_Howe", "2024-04-07"],
    ["Antarctica/Troll", "2024-10-27"],
    ["Pacific/Apia", "2011-12-30"],
  ])("ticks in %s around %s are those of reading the clock every quarter of an hour", (timeZone, day) => {
    const clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
    const times = range(Date.parse(day) - 4 * DAY, Date.parse(day) + 12 * DAY, 15 * MINUTE);
    const locals = times.map((time) => Date.parse(`${clock.format(time).replace(" ", "T")}Z`));
    expect(new Set(times.map((time, index) => time - Number(locals[index]))).size).toBe(2);

    const property = fc.property(
      fc.constantFrom(...Object.entries(minuteFields)),
      hourField,
      fc.constantFrom("*", "0", "5", "6"),
      fc.array(fc.integer({ min: -3 * DAY, max: DAY }), { minLength: 3, maxLength: 3 }),
      ([minuteText, minutes], [hourText, hours], weekday, starts) => {
        const matches = (local: number) =>
          minutes.includes(new Date(local).getUTCMinutes()) &&
          hours.includes(new Date(local).getUTCHours()) &&
          (weekday === "*" || new Date(local).getUTCDay() === Number(weekday));
        let latest = Number(locals[0]) - 15 * MINUTE;
        const expected = times.filter((_, index) => {
          const local = Number(locals[index]);
          const newlyPassed = range(latest + 15 * MINUTE, local, 15 * MINUTE);
          latest = Math.max(latest, local);
          if (hours.length === 24) return matches(local);
          return newlyPassed.some(matches) || (hourText in intervals && matches(local));
        });
        const next = compileSchedule({ cron: `${minuteText} ${hourText} * * ${weekday}`, timeZone });
        const nearby = expected.filter((time) => Math.abs(time - Date.parse(day)) < DAY * 0.7);
        for (const after of [...nearby, ...starts.map((start) => Date.parse(day) + start)]) {
          expect(next(after)).toBe(expected.find((time) => time > after));
        }
      },
    );
    fc.assert(property, { seed: 1, numRuns: 40 });
  });
});

test.each([
  ["0 0 * * 7", ["01-03", "01-10"]],
  ["0 0 * * sun", ["01-03", "01-10"]],
  ["0 0 * * SAT-SUN", ["01-02", "01-03", "01-09"]],
  ["0 0 * * 6-7", ["01-02", "01-03", "01-09"]],
  ["0 0 ? * MON", ["01-04", "01-11"]],
  ["0 0 13 * ?", ["01-13", "02-13"]],
  ["0 0 13 * FRI", ["01-08", "01-13", "01-15"]],
  ["0 0 13 * +FRI", ["08-13"]],
  ["0 0 31 * *", ["01-31", "03-31"]],
  ["0 0 L * *", ["01-31", "02-28"]],
  ["0 0 * * FRI#2", ["01-08", "02-12"]],
  ["0 0 1/15 JAN,mar *", ["01-16", "01-31", "03-01"]],
])("%s runs on %j", (cron, days) => {
  expect(ticks(cron, undefined, "2027-01-01T00:00Z", days.length)).toEqual(
    days.map((day) => `2027-${day}T00:00`),
  );
});

test("a pattern whose last tick has passed has no next one", () => {
  expect(ticks("0 0 0 1 6 * 2027", "Asia/Tokyo", "2027-01-01T00:00Z", 2)).toEqual([
    "2027-05-31T15:00",
    "never",
  ]);
});

test.each([
  ["0/30 * * * *", true],
  ["0 5/15 * * * ?", true],
  ["0 0 29 2 *", true],
  ["60/30 * * * *", false],
  ["0 0 0/2 * *", false],
  ["0/0 * * * *", false],
  ["0 0 31 4,6 *", false],
])("%s is valid: %s", (cron, isValid) => {
  const problems = validateWorkflow({ workflowId: "w", schedules: [{ cron }], nodes: [], edges: [] });
  expect(problems.some(({ path }) => path === "schedules[0].cron")).toBe(!isValid);
});
