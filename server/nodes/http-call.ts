import {
  compileJsonText,
  compilePlaceholders,
  compileRequiredPlaceholders,
  compileUrl,
  EvaluationError,
} from "../../sdk/expression/index.js";
import { asText, isList, isMap } from "../../sdk/expression/values.js";
import type { Json, JsonObject } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import type { Task } from "./behaviour.js";
import type { HttpCall } from "./http-exchange.js";
import { charsetOf } from "./http-reply.js";
import type { CallScope } from "./placeholder-scope.js";

const FORM = /^\s*application\/x-www-form-urlencoded\b/i;
const MULTIPART_FORM = /^\s*multipart\/form-data\b/i;
const JSON_TEXT = /^[^;]*[/+-](?:nd)?jsonl?\b/i;
const XML = /^[^;]*[/+]xml\b/i;

type FillBody = (scope: CallScope, contentType: string) => Json;

/** Compiles a node's options into a function that builds the request for one message. */
export function compileCall(
  options: NodeOptions<"HTTP_REQUEST">,
): (scope: CallScope, task: Task) => Promise<HttpCall> {
  const { method, body = null } = options;
  const fillUrl = compileUrl(options.url, escapeInUrl);
  const fillHeaders = compilePlaceholders(options.headers ?? {});
  const fillBody: FillBody = typeof body === "string" ? compileTextBody(body) : compilePlaceholders(body);
  return async (scope, task) => {
    const url = asText(fillUrl(scope));
    const headers = new Map([
      ["idempotency-key", task.key],
      ["user-agent", "millrace"],
    ]);
    for (const [name, value] of Object.entries(fillHeaders(scope) as JsonObject)) {
      headers.set(name.toLowerCase(), asText(value));
    }
    const declared = headers.get("content-type");
    const content = fillBody(scope, declared ?? "");
    if (content === null) return { url, method, headers, body: undefined };
    const { type, text } = await encodeBody(content, declared);
    if (!/^utf-?8$/i.test(charsetOf(type) ?? "utf-8") && /\P{ASCII}/u.test(text)) {
      throw new NonRetryableError("The body is sent as UTF-8, but its Content-Type declares another charset");
    }
    return { url, method, headers: headers.set("content-type", type), body: text };
  };
}

/** Placeholders are escaped for the content type, which may itself come from a placeholder. */
function compileTextBody(source: string): FillBody {
  const asForm = compileRequiredPlaceholders(source, percentEncode);
  const asJson = compileJsonText(source);
  const asXml = compileRequiredPlaceholders(source, escapeInXml);
  const asPlainText = compileRequiredPlaceholders(source);
  return (scope, type) => {
    if (FORM.test(type)) return asForm(scope);
    if (JSON_TEXT.test(type)) return asJson(scope);
    return (XML.test(type) ? asXml : asPlainText)(scope);
  };
}

async function encodeBody(content: Json, declared?: string): Promise<{ type: string; text: string }> {
  if (typeof content === "string") return { type: declared ?? "text/plain; charset=utf-8", text: content };
  const type = declared ?? "application/json";
  if (FORM.test(type)) return { type, text: new URLSearchParams(formFields(content)).toString() };
  if (!MULTIPART_FORM.test(type)) return { type, text: asText(content) };
  const form = new FormData();
  for (const [name, value] of formFields(content)) form.append(name, value);
  // This chooses the boundary, which the content type must name.
  const encoded = new Response(form);
  return { type: encoded.headers.get("content-type") as string, text: await encoded.text() };
}

/** A list repeats its field's name. */
function formFields(content: Json): [string, string][] {
  if (!isMap(content)) throw new NonRetryableError("The body of a form must be an object or text");
  return Object.entries(content).flatMap(([name, value]) =>
    (isList(value) ? value : [value]).map((item): [string, string] => [name, asText(item)]),
  );
}

function escapeInUrl(text: string, before: string): string {
  const segment = before.slice(before.lastIndexOf("/") + 1) + text;
  // No encoding keeps these two from moving up the path.
  if ((segment === "." || segment === "..") && !/[?#]/.test(before)) {
    throw new EvaluationError(`"${segment}" cannot stand in the path of a URL`);
  }
  return percentEncode(text);
}

function escapeInXml(text: string, before: string): string {
  const escapedText = text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  // A CDATA section has no escapes, so it is closed around the text.
  const isInCdata = before.lastIndexOf("<![CDATA[") > before.lastIndexOf("]]>");
  return isInCdata && escapedText !== text ? `]]>${escapedText}<![CDATA[` : escapedText;
}

/** By way of bytes, because encodeURIComponent throws on half of a surrogate pair. */
function percentEncode(text: string): string {
  return encodeURIComponent(Buffer.from(text).toString());
}
