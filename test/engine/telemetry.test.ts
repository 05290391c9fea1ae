import { SpanStatusCode, trace } from "@opentelemetry/api";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  NoopSpanProcessor,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { workflow } from "millrace";
import { expect, test } from "vitest";
import { embedded } from "../support/databases.js";
import { sharedEngine } from "../support/engines.js";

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
const shared = sharedEngine(embedded, {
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
