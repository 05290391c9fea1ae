import { compilePlaceholders } from "../../sdk/expression/index.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { type Payload, payloadOf, textOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup, Outcome, SuspendResult, Task } from "./behaviour.js";
import { NodeError, RecordedError } from "./failure.js";
import { expiryOf, pureHandler, send } from "./handler.js";
import type { RawMessage } from "./message.js";
import { combinePayloads, sharingWith } from "./payload-text.js";
import { CallScope } from "./placeholder-scope.js";

export function subWorkflow(
  options: NodeOptions<"SUB_WORKFLOW">,
  { maxMessageBytes }: NodeSetup,
): NodeHandler {
  const { workflowId, revision, timeoutSeconds, singleResult } = options;
  const fill = options.payload && compilePlaceholders(options.payload);
  const child = `The sub-workflow "${workflowId}"`;

  function outputOf({ executionId, results }: SuspendResult & { kind: "child" }): Payload {
    if (singleResult) {
      if (results.length === 1) return results[0] as Payload;
      throw new NonRetryableError(
        `${child} (${executionId}) gave ${results.length} results, and not exactly one`,
      );
    }
    const open = `{"executionId":${JSON.stringify(executionId)},"results":[`;
    const payload = combinePayloads(open, results.map(textOf), "]}", maxMessageBytes);
    if (typeof payload !== "string") throw payload;
    return sharingWith(results, payload);
  }

  function failureOf({ executionId, failure }: SuspendResult & { kind: "childFailed" }): Error {
    const started = executionId !== null;
    const what = started ? `(${executionId}) did not succeed` : "could not be started";
    // As the cause, the child's error can be named in `retryOn` and `noRetryOn`.
    const cause = new RecordedError(failure);
    return new NodeError("SubWorkflowError", `${child} ${what}: ${failure.message}`, {
      cause,
      retryable: started,
    });
  }

  function handle(message: RawMessage, task: Task): Outcome {
    const { answer } = task;
    if (answer?.kind === "child") return send({ envelope: message.envelope, payload: outputOf(answer) });
    if (answer?.kind === "childFailed") throw failureOf(answer);
    if (answer?.kind === "expired") {
      throw new NodeError("TimeoutError", `${child} took longer than ${timeoutSeconds} s, and was cancelled`);
    }
    const input = fill
      ? payloadOf(fill(new CallScope(message, task)), message.payload, maxMessageBytes)
      : message.payload;
    return {
      waitFor: { kind: "child", workflowId, revision, input, expiresAt: expiryOf(timeoutSeconds, task) },
    };
  }

  return { ...pureHandler(handle, options.concurrency), startsChildren: true };
}
