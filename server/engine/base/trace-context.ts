import {
  type Context,
  createTraceState,
  diag,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  SpanKind,
  trace,
} from "@opentelemetry/api";
import type { StartRequest } from "../../../sdk/model/backend.js";
import type { NewExecution } from "../../store/insert-executions.js";

export const tracer = trace.getTracer("millrace");

export type ExecutionName = Pick<NewExecution, "id" | "namespace" | "workflowId">;

const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})\S*(?: (.*))?$/;

export function attributesOf({ id, namespace, workflowId }: ExecutionName): Record<string, string> {
  return { "millrace.execution.id": id, "millrace.namespace": namespace, "millrace.workflow.id": workflowId };
}

/** The context of an execution's `traceContext`. As the standard asks, one that is not valid is ignored. */
export function contextOf(traceContext: string | null): Context {
  const [, traceId, spanId = "", flags = "", state] = (traceContext && TRACEPARENT.exec(traceContext)) || [];
  if (!traceId) return ROOT_CONTEXT;
  const traceState = state ? createTraceState(state) : undefined;
  const traceFlags = Number.parseInt(flags, 16);
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags, traceState, isRemote: true });
}

function encode({ traceId, spanId, traceFlags, traceState }: SpanContext): string {
  const flags = traceFlags.toString(16).padStart(2, "0");
  return `00-${traceId}-${spanId}-${flags} ${traceState?.serialize() ?? ""}`.trim();
}

export function endSpan(span: Span): void {
  try {
    span.end();
  } catch (error) {
    // A span processor is the user's code, and must not change what the engine does.
    diag.error("A span could not be ended", error);
  }
}

/** Makes the span of a start, in its caller's trace or else in a new one. Returns the execution's `traceContext`. */
export function traceStart(
  execution: ExecutionName,
  { traceparent, tracestate = "" }: Pick<StartRequest, "traceparent" | "tracestate">,
): string | null {
  const isActive = traceparent === undefined || trace.getActiveSpan() !== undefined;
  const span = tracer.startSpan(
    `start ${execution.workflowId}`,
    { kind: SpanKind.PRODUCER, attributes: attributesOf(execution) },
    isActive ? undefined : contextOf(`${traceparent} ${tracestate}`),
  );
  endSpan(span);
  return isSpanContextValid(span.spanContext()) ? encode(span.spanContext()) : null;
}
