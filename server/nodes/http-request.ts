import { compilePlaceholders, EvaluationError, namesSecret } from "../../sdk/expression/index.js";
import { asText } from "../../sdk/expression/values.js";
import type { Json, JsonObject } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { encodePayload } from "../../sdk/format/payload.js";
import type { Handler, Outcome, Setting, Task } from "./behaviour.js";
import { NodeError } from "./failure.js";
import { send } from "./handler.js";
import type { HttpCall, HttpReply } from "./http-exchange.js";
import { type Message, withMetadata } from "./message.js";
import { outcomePort, withTimeLimit } from "./outside-call.js";
import { Scope } from "./placeholder-scope.js";

type Options = NodeOptions<"HTTP_REQUEST">;

const QUOTED_BODY_LENGTH = 500;

export function httpRequest(options: Options, { maxMessageBytes }: Setting): Handler {
  const { method, timeout, failureMode, routeByStatus, concurrency } = options;
  const callOf = compileCall(options);
  // Errors show the URL as written, since the one that was sent may be a secret.
  const described = `${method} ${options.url}`;

  async function replyTo(call: HttpCall, scope: Scope, signal: AbortSignal): Promise<HttpReply> {
    // undici is slow to load, and most servers never need it.
    const { exchange } = await import("./http-exchange.js");
    const holdsSecret = (text: string): boolean => scope.holdsSecret(text);
    try {
      return await exchange(call, { signal, maxBytes: maxMessageBytes, holdsSecret });
    } catch (error) {
      if (error instanceof NonRetryableError) throw new NonRetryableError(`${described}: ${error.message}`);
      const { code, message } = error as NodeJS.ErrnoException;
      const cause = namesSecret(options.url)
        ? (code ?? "transport error")
        : scope.redactText(message || `${code}`);
      const failure = signal.aborted
        ? new NodeError("TimeoutError", `${described} took longer than ${timeout} s`)
        : new NodeError("HttpTransportError", `${described} failed: ${cause}`);
      if (failureMode === "ERROR") throw failure;
      return { status: 0, headers: {}, text: failure.message };
    }
  }

  async function handle(message: Message, task: Task): Promise<Outcome> {
    const scope = new Scope(message, task);
    const call = callOf(scope, task);
    const reply = await withTimeLimit(timeout, task, (signal) => replyTo(call, scope, signal));
    const { status } = reply;
    const success = status >= 200 && status < 300;
    const body = scope.redact(bodyOf(reply));
    if (!success && failureMode === "ERROR") {
      const quoted = asText(body).slice(0, QUOTED_BODY_LENGTH);
      throw new NodeError("HttpStatusError", `${described} answered ${status}${quoted && `: ${quoted}`}`);
    }
    const payload = encodePayload(
      { status, success, headers: scope.redact(reply.headers), body },
      maxMessageBytes,
    );
    return send(
      withMetadata({ envelope: message.envelope, payload }, { status }),
      outcomePort(routeByStatus, success),
    );
  }

  return { kind: "handler", effects: true, concurrency, handle };
}

function compileCall({ url, method, headers = {}, body }: Options): (scope: Scope, task: Task) => HttpCall {
  const fillUrl = compilePlaceholders(url, escapeInUrl);
  const fillHeaders = compilePlaceholders(headers);
  const fillBody = compilePlaceholders(body ?? null);
  return (scope, task) => {
    const content = fillBody(scope);
    const sent = new Map([["idempotency-key", task.key]]);
    if (content !== null) {
      sent.set(
        "content-type",
        typeof content === "string" ? "text/plain; charset=utf-8" : "application/json",
      );
    }
    for (const [name, value] of Object.entries(fillHeaders(scope) as JsonObject)) {
      sent.set(name.toLowerCase(), asText(value));
    }
    return {
      url: asText(fillUrl(scope)),
      method,
      headers: sent,
      body: content === null ? undefined : asText(content),
    };
  };
}

function escapeInUrl(text: string, before: string): string {
  const segment = before.slice(before.lastIndexOf("/") + 1) + text;
  // No encoding keeps these two from moving up the path.
  if ((segment === "." || segment === "..") && !/[?#]/.test(before)) {
    throw new EvaluationError(`"${segment}" cannot stand in the path of a URL`);
  }
  // By way of bytes, because encodeURIComponent throws on half of a surrogate pair.
  return encodeURIComponent(Buffer.from(text).toString());
}

function bodyOf({ headers, text }: HttpReply): Json {
  if (!/[/+]json\b/i.test(headers["content-type"] ?? "")) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
