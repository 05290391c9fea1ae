import { namesSecret } from "../../sdk/expression/index.js";
import { asText } from "../../sdk/expression/values.js";
import { maxPayloadValues } from "../../sdk/format/limits.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { payloadOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup, Outcome, Task } from "./behaviour.js";
import { NodeError } from "./failure.js";
import { send } from "./handler.js";
import { compileCall } from "./http-call.js";
import type { HttpCall, HttpReply } from "./http-exchange.js";
import { bodyOf, retryAfterMs } from "./http-reply.js";
import { type RawMessage, withMetadata } from "./message.js";
import { errorWithOutput, outcomePort, withTimeLimit } from "./outside-call.js";
import { CallScope } from "./placeholder-scope.js";
import { compileLimit } from "./shared-limit.js";

const KEPT_BODY_LENGTH = 2_000;
/** A longer wait is usually a mistake, such as a time since 1970 in place of a number of seconds. */
const MAX_RETRY_AFTER_MS = 24 * 60 * 60 * 1000;

export function httpRequest(options: NodeOptions<"HTTP_REQUEST">, setup: NodeSetup): NodeHandler {
  const { maxMessageBytes } = setup;
  const { url, method, timeout, failureMode, routeByStatus, concurrency } = options;
  const callOf = compileCall(options);
  // Errors show the URL as written, since the one that was sent may hold a secret or a part of the payload.
  const described = `${method} ${url.replace(/^(https?:\/\/)[^/?#]*@/i, "$1")}`;
  // For the same reason, a transport error's message is left out if the host that it names was filled in.
  const isHostFilledIn = namesSecret(url) || /^[^/]*(\/\/[^/?#]*)?\$\{/.test(url);

  async function replyTo(call: HttpCall, scope: CallScope, signal: AbortSignal): Promise<HttpReply> {
    // undici is slow to load, and most servers never need it.
    const { exchange } = await import("./http-exchange.js");
    const holdsSecret = (text: string): boolean => scope.holdsSecret(text);
    try {
      return await exchange(call, { signal, maxBytes: maxMessageBytes, holdsSecret });
    } catch (error) {
      if (error instanceof NonRetryableError) throw new NonRetryableError(`${described}: ${error.message}`);
      const { code = "ERR_HTTP_TRANSPORT", message } = error as NodeJS.ErrnoException;
      const reason = isHostFilledIn || !message ? code : scope.redactText(message);
      // The original is not kept as `cause`: its fields hold the address and parts of the response.
      const failure = signal.aborted
        ? new NodeError("TimeoutError", `${described} took longer than ${timeout} s`)
        : Object.assign(new NodeError("HttpTransportError", `${described} failed: ${reason}`), { code });
      if (failureMode === "ERROR") throw failure;
      return { status: 0, headers: {}, bytes: Buffer.from(failure.message), isEncoded: false };
    }
  }

  async function handle(message: RawMessage, task: Task): Promise<Outcome> {
    const scope = new CallScope(message, task);
    const call = await callOf(scope, task);
    const reply = await withTimeLimit(timeout, task, (signal) => replyTo(call, scope, signal));
    const { status } = reply;
    const success = status >= 200 && status < 300;
    const content = bodyOf(reply, scope, maxPayloadValues(maxMessageBytes));
    if (!success && failureMode === "ERROR") throw statusError(described, reply, asText(content.body));
    const payload = payloadOf(
      { status, success, headers: scope.redact(reply.headers), ...content },
      message.payload,
      maxMessageBytes,
    );
    if (options.undo) task.keepResult(payload);
    return send(
      withMetadata({ envelope: message.envelope, payload }, { status }),
      outcomePort(routeByStatus, success),
    );
  }

  return { kind: "handler", effects: true, concurrency, limit: compileLimit(options.limit, setup), handle };
}

function statusError(request: string, reply: HttpReply, body: string): NodeError {
  const { status } = reply;
  const wait = retryAfterMs(reply) ?? 0;
  const isTooLong = wait > MAX_RETRY_AFTER_MS;
  let message = `${request} answered ${status}`;
  if ((status === 301 || status === 302) && reply.headers.location !== undefined) {
    message += ", a redirect that is not followed for a POST. Use the final address as the url";
  }
  if (isTooLong) message += ". Its Retry-After asks for more than a day, and is ignored";
  const failure = errorWithOutput("HttpStatusError", message, "body", body.slice(0, KEPT_BODY_LENGTH));
  return Object.assign(failure, { code: `HTTP_${status}`, retryAfterMs: isTooLong ? 0 : wait });
}
