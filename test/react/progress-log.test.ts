import type { TreeEvent } from "millrace/client";
import { expect, test } from "vitest";
import { ProgressLog } from "../../sdk/react/progress-log.js";

const report = (data: string, workId: string | null = null, more = {}) => ({
  type: "ProgressReported",
  data,
  workId,
  ...more,
});
const failed = (more = {}) => ({ type: "AttemptFailed", ...more });

test.each([
  [
    "a failed attempt's reports are dropped, and those of other messages and children stay",
    [
      report("a", "1"),
      report("b", "2", { messageId: "other" }),
      report("c", "3", { executionId: "child" }),
      report("d"),
      failed(),
    ],
    "bc",
  ],
  [
    "work that reports again after a crash replaces what it had reported",
    [
      report("a", "1"),
      report("b"),
      report("c", "1", { executionId: "resumed" }),
      report("d", null, { executionId: "resumed" }),
    ],
    "cd",
  ],
  [
    "an iteration that fails before it reports leaves the earlier one's",
    [report("a", "1"), { type: "IterationEnded" }, failed(), report("b", "2", { attempt: 2 })],
    "ab",
  ],
])("%s", (_, events, expected) => {
  const log = new ProgressLog();
  for (const event of events)
    log.add({ executionId: "root", nodeId: "speak", messageId: "first", attempt: 1, ...event } as TreeEvent);
  expect(
    log
      .reports()
      .map(({ data }) => data)
      .join(""),
  ).toBe(expected);
});
