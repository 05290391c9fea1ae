import { SpanStatusCode, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  NoopSpanProcessor,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { workflow } from "millrace";
import { createClient } from "millrace/client";
import { expect, test } from "vitest";
import { mount } from "../http/test-server.js";
import { anyDatabase, withPostgres } from "../support/databases.js";
import { engineWith, sharedEngine } from "../support/engines.js";

const exporter = new InMemorySpanExporter();
const faultyProcessor = Object.assign(new NoopSpanProcessor(), {
  onEnd({ name }: { name: string }) {
    if (name === "call") throw new Error("The collector is down");
  },
});
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter), faultyProcessor] }).register();

const flaky = workflow({ id: "flaky", signals: { go: null } }, (start) =>
  start
    .step(
      "call",
      async (_, { attempt }) => {
        await Promise.resolve();
        trace.getTracer("application").startSpan("inner").end();
        if (attempt === 1) throw new Error("not yet");
      },
      { retry: {} },
    )
    .waitForSignal("hold", "go"),
);

const logged: object[] = [];
const log = (fields: object, message: string) => void logged.push({ message, ...fields });
const shared = sharedEngine(anyDatabase, {
  workflows: [flaky],
  logger: { debug: log, info: log, warn: log, error: log },
});

test("an attempt has a span, a log line and a place in the metrics, even if a span processor throws", async () => {
  const { engine } = shared;
  const [ended, waiting] = [await engine.start(flaky, { secret: "hush" }), await engine.start(flaky)];
  await engine.advance("1s");
  await ended.signal("go");
  await ended.result();

  const spans = exporter.getFinishedSpans();
  const attempts = spans.filter((span) => span.attributes["millrace.execution.id"] === waiting.id);
  expect(attempts.map((span) => [span.name, span.attributes["millrace.attempt"], span.status.code])).toEqual([
    ["start flaky", undefined, SpanStatusCode.UNSET],
    ["call", 1, SpanStatusCode.ERROR],
    ["call", 2, SpanStatusCode.UNSET],
  ]);
  expect(spans.map((span) => span.parentSpanContext?.spanId)).toContain(attempts[1]?.spanContext().spanId);

  expect(logged).toContainEqual(
    expect.objectContaining({ message: "An attempt failed", executionId: ended.id, nodeId: "call" }),
  );
  expect(JSON.stringify(logged)).not.toContain("hush");

  const metrics = (await engine.metrics()).split("\n");
  expect(metrics).toEqual(
    expect.arrayContaining([
      'millrace_executions{status="WAITING"} 1',
      'millrace_executions_ended_total{namespace="default",workflow="flaky",status="SUCCESS"} 1',
      'millrace_attempts_failed_total{namespace="default",workflow="flaky",node="call"} 2',
      "millrace_executions_awaiting_resume 0",
      "millrace_queue_depth 0",
      'millrace_node_duration_seconds_count{workflow="flaky",node="call"} 4',
      "millrace_checkpoint_errors_total 0",
      expect.stringMatching(/^millrace_commit_duration_seconds_count [1-9]/),
      expect.stringMatching(/^millrace_commit_size_bytes_sum [1-9]/),
    ]),
  );
});

withPostgres((database) => {
  const child = workflow({ id: "child" }, (start) => start.tap("inside", () => {}));
  const traced = workflow({ id: "traced", signals: { go: null } }, (start) =>
    start
      .tap("before", () => {})
      .waitForSignal("hold", "go")
      .tap("after", () => {})
      .subWorkflow("nested", child),
  );
  const spansIn = (traceId: string) =>
    exporter
      .getFinishedSpans()
      .filter((span) => span.spanContext().traceId === traceId)
      .map(({ name }) => name);

  test("steps and children continue the caller's trace, after a wait and on another server", async () => {
    const options = { ...(await database.create()), workflows: [traced] };
    const first = await engineWith(options);
    const [traceId, { id }] = await trace
      .getTracer("application")
      .startActiveSpan(
        "request",
        async (span) => [span.spanContext().traceId, await first.start(traced)] as const,
      );
    await first.settle();
    await first.close();

    const second = await engineWith(options);
    const other = await second.start(traced);
    for (const run of [second.get(traced, id), other]) {
      await run.signal("go");
      await run.result();
    }
    expect(spansIn(traceId)).toEqual(["start traced", "before", "after", "inside"]);
  });

  test("a start over HTTP continues the trace of its traceparent header, and ignores a malformed one", async () => {
    const engine = await engineWith({ ...(await database.create()), workflows: [traced] });
    const url = await mount({ engine, authenticate: () => ({ name: "kim", role: "OPERATOR" }) });
    const traceId = "4bf92f3577b34da6a3ce929d0e0e4737";
    for (const traceparent of [`00-${traceId}-00f067aa0ba902b7-01`, `00-${traceId}-nonsense`])
      await createClient({ url: `${url}/graphql`, headers: { traceparent } }).start("traced");
    await engine.settle();
    expect(spansIn(traceId)).toEqual(["start traced", "before"]);
  });
});
