import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { InvalidWorkflowError, join, merge, type Stream, workflow } from "millrace";
import { expect, test } from "vitest";

// `never` stands for what plain JavaScript can pass and the types refuse.
const options = { id: "w", signals: { approval: null } };
const one = () => 1;
const leaked: Stream[] = [];
const other = workflow({ id: "other" }, (start) => {
  leaked.push(start);
  return start;
});

test("every problem is listed with the line of the call at fault, and the stack begins at the first", () => {
  const file = fileURLToPath(new URL("fixtures/faulty-workflow.ts", import.meta.url));
  const { stderr } = spawnSync(process.execPath, ["--conditions=millrace-source", "--import", "tsx", file], {
    encoding: "utf8",
  });
  const problems = stderr
    .replaceAll(file, "FILE")
    .split("\n")
    .filter((line) => /^ {2}- /.test(line));
  expect(problems).toEqual([
    '  - node "twice": an earlier node has this id (at FILE:8:6)',
    expect.stringMatching(/node "crowded", config.concurrency: .* \(at FILE:7:6\)$/),
    expect.stringMatching(/node "choose": the port "no" is not wired .* \(at FILE:4:25\)$/),
  ]);
  expect(/^ +at .*/m.exec(stderr)?.[0]).toContain("faulty-workflow.ts:8:6");
});

test.each<[string, (start: Stream) => Stream, string]>([
  ["a bad duration", (start) => start.delay("a", "soon" as never), '"soon" is not a duration'],
  ["a misspelt option", (start) => start.step("a", one, { retrys: {} } as never), 'did you mean "retry"?'],
  [
    "a retry that is no object",
    (start) => start.step("a", one, { retry: 3 } as never),
    "config.engine.retry",
  ],
  [
    "an undeclared signal",
    (start) => start.waitForSignal("a", "aproval" as never),
    'did you mean "approval"?',
  ],
  [
    "a step without a function",
    (start) => start.step("a", undefined as never),
    "config.function: is required",
  ],
  ["an id with a slash", (start) => start.step("a/b", one), 'must not hold "/"'],
  ["a gather without a split", (start) => start.gather("a"), "no SPLITTER before it"],
  [
    "a loop without limits",
    (start) => start.loop("a", one, {} as never),
    "needs the options until and maxIterations",
  ],
  [
    "an undoRetry for a loop of a workflow",
    (start) => start.loop("a", other, { until: () => true, maxIterations: 1, undoRetry: {} }),
    "takes no undoRetry",
  ],
  [
    "continuing as new after batches of items",
    (start) =>
      start
        .split("a", () => [1])
        .aggregate("b", { size: 2 })
        .continueAsNew("c", one),
    "may get several messages",
  ],
  [
    "a child that is not there yet",
    (start) => start.subWorkflow("a", undefined as never),
    "must be a workflow",
  ],
  [
    "an unknown port",
    (start) => start.node("a", "VALIDATE", { required: ["x"] }).port("invalids"),
    'did you mean "invalid"?',
  ],
  ["a misspelt port in a merge", (start) => merge(start, undefined as never), "Expected a stream"],
  [
    "another workflow's stream",
    (start) => join("a", { start, other: merge(...leaked) }),
    "belongs to another workflow",
  ],
  [
    "a node added too late",
    () => merge(...leaked).step("a", one),
    "only while the workflow's build function runs",
  ],
  [
    "a build function that returns nothing",
    () => undefined as never,
    "return the stream that gives the results",
  ],
  ["a build function that is async", (start) => Promise.resolve(start) as never, "must be synchronous"],
])("%s is refused at its line", (_, build, sentence) => {
  const attempt = () => workflow(options, build);
  expect(attempt).toThrow(InvalidWorkflowError);
  expect(attempt).toThrow(sentence);
  expect(attempt).toThrow(/\(at .*mistakes\.test\.ts:\d+:\d+\)/);
});

test.each([
  [{ namespace: "a/b" }, "The namespace"],
  [{ input: { type: "object" } }, "input: must be a Standard Schema"],
  [{ signals: { go: true } }, "signals.go: must be a Standard Schema"],
  [{ deadline: "later" }, '"later" is not a duration'],
  [{ schedules: [{ cron: "daily" }] }, "is not a cron pattern"],
  [{ revison: 2 }, 'did you mean "revision"?'],
])("the workflow option %j is refused", (given, sentence) => {
  expect(() => workflow({ id: "w", ...(given as object) }, (start) => start)).toThrow(sentence);
});
