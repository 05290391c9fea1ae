import { describe, expect, test } from "vitest";
import type { PlanNode } from "../../sdk/format/plan.js";
import { planWorkflow } from "../../sdk/format/planner.js";
import { around, fn, graph, LEAST, problemsOf } from "./definitions.js";

type Type = keyof typeof LEAST;

const configured = (type: Type, config: object = {}) => around(type, { ...LEAST[type], ...config });
const planned = (type: Type, config?: object) => planWorkflow(configured(type, config)).nodes[1] as PlanNode;

describe("defaults", () => {
  const loop = {
    maxIterations: 10,
    maxDurationMs: 60_000,
    delayIntervalMs: 0,
    failureStrategy: "ABORT",
    onLimit: "CONTINUE",
  };

  test.each<[Type, object]>([
    ["BRANCH", { allowMultipleMatches: false, strictMode: true, cases: [{ when: "a", port: "left" }] }],
    ["FILTER", { engine: "SpEL", strictMode: true }],
    ["SPLITTER", { parallel: true, concurrency: 1024, strictMode: true }],
    ["AGGREGATE", { size: 10 }],
    ["RECIPIENT_LIST", { mode: "DYNAMIC", parallel: true, strictMode: true }],
    ["DELAY", { serial: true }],
    ["LOOP_PREDICATE", { ...loop, concurrency: 1, target: { type: "DELAY", options: { serial: true } } }],
    ["LOOP_STREAM", { ...loop, target: { type: "STEP", options: { output: "REPLACE" } } }],
    ["SUB_WORKFLOW", { timeoutSeconds: 300, concurrency: 1, singleResult: false }],
    [
      "WAIT_FOR_SIGNAL",
      { timeoutSeconds: 3600, onTimeout: "FAIL", onReject: "FAIL", concurrency: 1, earlySignalSeconds: 600 },
    ],
    ["STEP", { concurrency: 1, output: "REPLACE" }],
    ["JOIN", { partial: false }],
    ["MAPPER", { dropOriginal: true, strictMode: true }],
    ["VALIDATE", { required: ["sku"] }],
    [
      "HTTP_REQUEST",
      { method: "GET", timeout: 30, concurrency: 16, failureMode: "ERROR", routeByStatus: false },
    ],
    ["PROCESS_EXECUTOR", { inputMode: "NONE", timeout: 300, concurrency: 4, failureMode: "ERROR" }],
  ])("%s is valid with the least options, and gets the rest", (type, expected) => {
    expect(problemsOf(configured(type))).toEqual([]);
    expect(planned(type).options).toMatchObject(expected);
  });

  test("a loop's ISO durations become milliseconds", () => {
    const { options } = planned("LOOP_STREAM", { maxDuration: "P400DT1H", delayInterval: "PT0.25S" });
    expect(options).toMatchObject({ maxDurationMs: 400 * 86_400_000 + 3_600_000, delayIntervalMs: 250 });
    expect(planned("LOOP_STREAM", { maxDuration: null }).options).toMatchObject({ maxDurationMs: null });
  });

  test("a key named __proto__ is kept like any other, in its place", () => {
    const map = JSON.parse('{"b": "payload.b", "__proto__": "payload.p", "a": "payload.a"}');
    const { mapping } = planned("MAPPER", { mapping: map }).options as { mapping: object };
    expect(JSON.stringify(mapping)).toBe(JSON.stringify(map));
    const { cases } = planned("BRANCH", { cases: map }).options as { cases: { when: string }[] };
    expect(cases.map(({ when }) => when)).toEqual(["b", "__proto__", "a"]);
  });

  test("options are read as they would be stored", () => {
    const config = { body: { at: new Date(0) }, headers: { gone: undefined }, unset: undefined };
    expect(problemsOf(configured("HTTP_REQUEST", config))).toEqual([]);
    expect(planned("HTTP_REQUEST", config).options).toMatchObject({
      body: { at: "1970-01-01T00:00:00.000Z" },
    });
  });
});

describe("policy", () => {
  const limitsOf = (type: Type, config?: object) => {
    const { idleLimitMs, elementTimeoutMs } = planned(type, config).policy;
    return [idleLimitMs, elementTimeoutMs];
  };

  test.each<[Type, object, idle: number | undefined, attempt: number | undefined]>([
    ["FILTER", {}, 30_000, undefined],
    ["FILTER", { timeoutSeconds: 0.07 }, 70, undefined],
    ["FILTER", { timeoutSeconds: null }, undefined, undefined],
    ["STEP", {}, undefined, 600_000],
    ["STEP", { timeoutSeconds: 5, engine: { elementTimeoutMs: 100 } }, 5_000, 100],
    ["STEP", { engine: { onError: "CONTINUE" } }, undefined, 600_000],
    ["HTTP_REQUEST", {}, undefined, undefined],
    ["PROCESS_EXECUTOR", { timeoutSeconds: 2 }, 2_000, undefined],
    ["SUB_WORKFLOW", { timeoutSeconds: 2 }, undefined, undefined],
    ["WAIT_FOR_SIGNAL", { timeoutSeconds: 2 }, undefined, undefined],
    ["LOOP_PREDICATE", {}, 30_000, undefined],
    ["LOOP_PREDICATE", { timeoutSeconds: null }, undefined, undefined],
    ["LOOP_STREAM", {}, undefined, 600_000],
    ["LOOP_STREAM", { timeoutSeconds: 3 }, 3_000, 600_000],
  ])("%s with %j has the idle limit %s and the attempt limit %s", (type, config, idle, attempt) => {
    expect(limitsOf(type, config)).toEqual([idle, attempt]);
  });

  test("there is one attempt unless retry is given, which then has defaults", () => {
    expect(planned("FILTER", { engine: "SIMPLE", condition: "payload.a exists" }).policy).toEqual({
      onError: "FAIL",
      trigger: "ALL_SUCCESS",
      idleLimitMs: 30_000,
    });
    expect(planned("FILTER", { engine: { retry: {} } }).policy.retry).toEqual({
      maxAttempts: 3,
      backoffMs: 200,
      maxBackoffMs: 10_000,
    });
  });
});

describe("validation", () => {
  test.each<[Type, object]>([
    [
      "BRANCH",
      {
        mode: "EXPRESSION",
        cases: [
          { when: fn("big"), port: "big" },
          { when: "true", port: "rest" },
        ],
      },
    ],
    ["FILTER", { engine: "SIMPLE", condition: "payload.state == 'open'", allowAfterHeavy: true }],
    ["MAPPER", { mapping: fn("map") }],
    ["MAPPER", { mode: "TEMPLATE", mapping: "Hello {{payload.name}}" }],
    ["RECIPIENT_LIST", { mode: "EXTERNAL", sourceField: fn("to") }],
    ["VALIDATE", { required: undefined, types: { sku: "string" } }],
    ["DELAY", { delayMs: 400 * 86_400_000 }],
    [
      "LOOP_STREAM",
      { exitCondition: "#iterationCount > 2 or #elapsedTimeMs > 9", maxIterations: 2 ** 53 - 1 },
    ],
    [
      "LOOP_STREAM",
      { targetPluginId: "WAIT_FOR_SIGNAL", targetConfig: { signal: "go", timeoutSeconds: null } },
    ],
    ["LOOP_STREAM", { targetPluginId: "LOOP_PREDICATE", targetConfig: LEAST.LOOP_PREDICATE }],
    ["WAIT_FOR_SIGNAL", { timeout: "payload.within3d ? '3d' : 5 * 60000" }],
    ["WAIT_FOR_SIGNAL", { until: "payload['1d'] ?: '2030-01-01'" }],
    ["HTTP_REQUEST", { url: "decrypted:hook", headers: { Authorization: "decrypted:token" }, body: null }],
  ])("%s accepts %j", (type, config) => {
    expect(problemsOf(configured(type, config))).toEqual([]);
  });

  test.each<[Type, object, string]>([
    ["FILTER", { condition: undefined }, "condition: is required"],
    ["FILTER", { condition: 3 }, "condition: must be text or a function, not 3"],
    ["FILTER", { condition: "payload.a >" }, "condition: Syntax error at column 12"],
    ["FILTER", { condition: "#iterationCount > 1" }, "condition: Syntax error at column 1"],
    ["FILTER", { condition: "payload.a > 1", engine: "SIMPLE" }, "condition: Syntax error"],
    ["FILTER", { engine: "REGO" }, "engine: REGO is not supported"],
    [
      "FILTER",
      { engine: "simple" },
      'engine: must be "SpEL" or "SIMPLE", not "simple"; did you mean "SIMPLE"?',
    ],
    ["FILTER", { strictmode: false }, 'strictmode: unknown option "strictmode"; did you mean "strictMode"?'],
    ["FILTER", JSON.parse('{"__proto__": 1}'), '__proto__: unknown option "__proto__"'],
    ["FILTER", { engine: { retries: {} } }, 'engine.retries: unknown option "retries"; expected "retry", '],
    [
      "FILTER",
      { engine: { retry: { maxAttempt: 2 } } },
      'engine.retry.maxAttempt: unknown option "maxAttempt"; did you mean "maxAttempts"?',
    ],
    ["FILTER", { discardPort: "$split" }, 'discardPort: "$split" is reserved'],
    ["FILTER", { discardPort: "*" }, 'discardPort: "*" is reserved'],
    ["STEP", { function: "charge" }, "function: must be a TypeScript function"],
    ["STEP", { engine: "SpEL" }, 'engine: must be an object, not "SpEL"'],
    [
      "STEP",
      { engine: { retry: { maxAttempts: 0 } } },
      "engine.retry.maxAttempts: must be more than 0, not 0",
    ],
    ["STEP", { engine: { failureBudget: {} } }, "engine.failureBudget.maxFailures: is required"],
    ["STEP", { concurrency: Number.NaN }, "concurrency: is NaN, which JSON cannot hold"],
    ["BRANCH", { mode: undefined, selector: undefined }, "selector: is required in SELECT_KEY mode"],
    ["BRANCH", { selector: undefined }, "selector: is required in SELECT_KEY mode"],
    ["BRANCH", { cases: {} }, "cases: must not be empty"],
    ["BRANCH", { cases: undefined }, "cases: is required"],
    ["BRANCH", { cases: [{ when: "true", port: "a" }] }, "cases: must be an object from key to port"],
    ["BRANCH", { mode: "EXPRESSION", cases: { "1 +": "a" } }, 'cases["1 +"]: Syntax error'],
    ["BRANCH", { mode: "EXPRESSION", cases: [{ when: "1 +", port: "a" }] }, "cases[0].when: Syntax error"],
    ["SPLITTER", { headerMapping: { batch: "payload." } }, "headerMapping.batch: Syntax error"],
    ["AGGREGATE", { size: 1.5 }, "size: must be a whole number, not 1.5"],
    ["AGGREGATE", { size: "3" }, 'size: must be a number, not "3"'],
    ["RECIPIENT_LIST", { expression: undefined }, "expression: is required in DYNAMIC mode"],
    ["RECIPIENT_LIST", { mode: "STATIC" }, "recipients: is required in STATIC mode"],
    ["RECIPIENT_LIST", { mode: "EXTERNAL" }, "sourceField: is required in EXTERNAL mode"],
    ["DELAY", { delayMs: 0 }, "delayMs: must be more than 0, not 0"],
    ["DELAY", { delayMs: 1e300 }, "delayMs: is longer than the limit of 1,000 years"],
    [
      "MAPPER",
      { mode: "SCRIPT" },
      "mode: SCRIPT is not supported; write the code as a TypeScript function in a STEP",
    ],
    ["MAPPER", { mapping: "payload.a" }, "mapping: must be an object from field to expression"],
    ["MAPPER", { mapping: { "a.b": "1 +" } }, 'mapping["a.b"]: Syntax error'],
    ["MAPPER", { mapping: { a: 1 } }, "mapping.a: must be text or a function, not 1"],
    ["MAPPER", { mode: "TEMPLATE", mapping: "{{payload.a" }, "mapping: Syntax error"],
    [
      "MAPPER",
      { mode: "TEMPLATE", mapping: { a: "Dear {{payload.a?.b}}" } },
      "mapping.a: Syntax error at column 8: 'payload.a?.b' is not a path",
    ],
    [
      "FILTER",
      { engine: "SIMPLE", condition: "payload.a.size() == '0'" },
      "condition: Syntax error at column 1: 'payload.a.size()' is not a path",
    ],
    [
      "DELAY",
      { delayMs: undefined, duration: "3d" },
      "duration: Syntax error at column 1: write '3d' in quotes",
    ],
    [
      "DELAY",
      { delayMs: undefined, until: "2030-01-01" },
      "until: Syntax error at column 1: write '2030-01-01'",
    ],
    ["WAIT_FOR_SIGNAL", { timeout: "payload.a ?: 1.5h" }, "timeout: Syntax error at column 14: write '1.5h'"],
    [
      "WAIT_FOR_ANY",
      { until: "#now + 3d" },
      "until: Syntax error at column 8: write '3d' in quotes, or as milliseconds",
    ],
    [
      "LOOP_STREAM",
      { targetConfig: { ...LEAST.STEP, ordered: false } },
      "targetConfig.ordered: has no effect",
    ],
    ...Object.entries({ concurrency: 2, ordered: false, timeoutSeconds: 5, output: "KEEP" }).map(
      ([option, value]): [Type, object, string] => [
        "STEP",
        { undo: { type: "STEP", config: { ...LEAST.STEP, [option]: value } } },
        `undo.config.${option}: has no effect here`,
      ],
    ),
    ["VALIDATE", { required: undefined }, 'required: is required unless "types" is given'],
    [
      "VALIDATE",
      { types: { a: "strng" } },
      'types.a: must be "string", "number", "boolean", "object" or "array", not "strng"; did you mean "string"?',
    ],
    ["LOOP_STREAM", { targetPluginId: "AGGREGATE" }, "targetPluginId: AGGREGATE cannot be repeated"],
    [
      "LOOP_STREAM",
      { targetPluginId: "RESULT_TERMINAL" },
      "targetPluginId: RESULT_TERMINAL cannot be repeated",
    ],
    [
      "LOOP_STREAM",
      { targetPluginId: "MAPER" },
      'targetPluginId: "MAPER" is not a node type; did you mean "MAPPER"?',
    ],
    ["LOOP_STREAM", { targetConfig: undefined }, "targetConfig.function: is required"],
    [
      "LOOP_STREAM",
      { targetConfig: { ...LEAST.STEP, engine: { retry: {} } } },
      "targetConfig.engine: has no effect here",
    ],
    [
      "LOOP_STREAM",
      { targetPluginId: "LOOP_STREAM", targetConfig: { targetPluginId: "DELAY" } },
      "targetConfig.targetConfig.delayMs: is required",
    ],
    ["LOOP_STREAM", { maxDuration: "P1M" }, "maxDuration: must be an ISO 8601 duration"],
    ["LOOP_STREAM", { delayInterval: "PT" }, "delayInterval: must be an ISO 8601 duration"],
    ["SUB_WORKFLOW", { payload: { login: { token: "decrypted:key" } } }, "payload.login: names a secret"],
    ["WAIT_FOR_SIGNAL", { signal: " " }, "signal: must not be blank"],
    ["WAIT_FOR_SIGNAL", { decisions: [] }, "decisions: must not be empty"],
    ["HTTP_REQUEST", { url: "example.com" }, "url: must be an address that begins with http:// or https://"],
    ["HTTP_REQUEST", { headers: { "a\r\nb": "1" } }, 'headers["a\\r\\nb"]: is not a valid header name'],
    ["HTTP_REQUEST", { routeByStatus: true }, 'routeByStatus: needs "failureMode": "CONTINUE"'],
    ["PROCESS_EXECUTOR", { command: "ls -l" }, 'command: must be a list, not "ls -l"'],
    ["PROCESS_EXECUTOR", { routeByExitCode: true }, 'routeByExitCode: needs "failureMode": "CONTINUE"'],
  ])("%s refuses %j", (type, config, says) => {
    expect(problemsOf(configured(type, config))).toEqual([
      expect.stringContaining(`node "n", config.${says}`),
    ]);
  });

  test("a constant may not be a secret, which would be stored", () => {
    const definition = graph(
      { in: ["CONSTANT_SOURCE", { variables: { key: "decrypted:key" } }] },
      "in > out",
    );
    expect(problemsOf(definition)).toEqual([expect.stringContaining("config.variables.key: names a secret")]);
  });
});

test.each([
  ["OUTCOME_TERMINAL", "throw in a STEP"],
  ["NOTIFY_TERMINAL", "HTTP_REQUEST"],
  ["FILE_READ", "read the file in a STEP"],
  ["FILE_WRITE", "write the file in a STEP"],
  ["CONTENT_FILTER", "use a MAPPER"],
  ["KV_STORE", "in a STEP"],
  ["ASK_INPUT", "WAIT_FOR_SIGNAL"],
  ["SCHEDULE_TRIGGER", '"schedules"'],
  ["ONE_SHOT", "in a STEP"],
])("Yukta's %s is refused with what to write instead", (type, advice) => {
  for (const definition of [around(type, {}), around("LOOP_STREAM", { targetPluginId: type })]) {
    expect(problemsOf(definition)).toEqual([expect.stringMatching(`Yukta's, so .*${advice}`)]);
  }
});

test("options with no effect are still accepted", () => {
  const engine = { retry: {}, elementTimeoutMs: 1 };
  expect(problemsOf(configured("AGGREGATE", { timeoutSeconds: 1, engine }))).toEqual([]);
});
