import { context, INVALID_TRACEID, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Histogram } from "prom-client";
import { describeFailure } from "../../nodes/failure.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { inEmptyContext } from "./empty-context.js";
import { attributesOf, contextOf, type ExecutionName, endSpan, tracer } from "./trace-context.js";

export type TracedExecution = ExecutionName & Pick<NewExecution, "traceContext">;

/** The span and the duration of one attempt with side effects. */
export class AttemptTrace {
  readonly #durations: Histogram;
  readonly #execution: TracedExecution;
  readonly #nodeId: string;
  readonly #began = performance.now();
  #span: Span | undefined;

  constructor(durations: Histogram, execution: TracedExecution, nodeId: string) {
    this.#durations = durations;
    this.#execution = execution;
    this.#nodeId = nodeId;
  }

  /** Calls the handler in a context that has nothing but the span. */
  run<Result>(attempt: number, call: () => Result): Result {
    const attributes = Object.assign(attributesOf(this.#execution), {
      "millrace.node.id": this.#nodeId,
      "millrace.attempt": attempt,
    });
    return inEmptyContext(() => {
      const span = tracer.startSpan(this.#nodeId, { attributes }, contextOf(this.#execution.traceContext));
      this.#span = span;
      // No span is valid until a tracer provider is registered.
      if (span.spanContext().traceId === INVALID_TRACEID) return call();
      return context.with(trace.setSpan(context.active(), span), call);
    });
  }

  fail(error: unknown): void {
    this.#span?.setStatus({
      code: SpanStatusCode.ERROR,
      message: describeFailure(error, this.#nodeId).message,
    });
    this.end();
  }

  end(): void {
    if (this.#span) endSpan(this.#span);
    const labels = { workflow: this.#execution.workflowId, node: this.#nodeId };
    this.#durations.observe(labels, (performance.now() - this.#began) / 1000);
  }
}
