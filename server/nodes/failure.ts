import { inspect } from "node:util";
import { MAX_DURATION_MS } from "../../sdk/format/limits.js";
import { shorten } from "../../sdk/format/problem.js";
import type { FailureCause, StoredFailure } from "../../sdk/model/failure.js";
import { type RawMessage, readMetadata, replaceMetadata } from "./message.js";

const MAX_NAME_LENGTH = 256;
const MAX_MESSAGE_LENGTH = 8_000;
const MAX_CAUSE_MESSAGE_LENGTH = 1_000;
const MAX_STACK_LENGTH = 16_000;
const MAX_CAUSES = 20;
const MAX_CLASS_DEPTH = 20;
const BUILT_IN_NAME = /^(Aggregate|Eval|Range|Reference|Syntax|Type|URI)?Error$/;

/** An error that `retryOn` and `noRetryOn` can pick out by its name. */
export class NodeError extends Error {
  readonly retryable: boolean;

  constructor(name: string, message: string, details: ErrorOptions & { retryable?: boolean } = {}) {
    super(message, details);
    this.name = name;
    this.retryable = details.retryable ?? true;
  }
}

/** A stored failure, such as a child execution's, in a form that can be another error's cause. */
export class RecordedError extends Error {
  readonly code: string | undefined;
  readonly errors: readonly FailureCause[];
  readonly classes: readonly string[];

  constructor({ name, message, code, stack, causes = [], classes = [] }: StoredFailure) {
    super(message);
    this.stack = stack ?? undefined;
    this.name = name;
    this.code = code;
    this.errors = causes;
    this.classes = classes;
  }
}

/** Takes anything that can be thrown, and never throws itself. */
export function describeFailure(error: unknown, nodeId: string): StoredFailure {
  const isObject = Object(error) === error;
  const ownMessage = messageOf(error);
  // The message is logged and shown to every token, so an object's fields go in the stack instead.
  const message =
    ownMessage ?? `Something other than an Error was thrown: ${isObject ? "an object" : show(error)}`;
  const stack = textAt(error, "stack") ?? (isObject && ownMessage === undefined ? show(error) : undefined);
  const { name, code } = kindOf(error);
  const causes = causesOf(error);
  return {
    name,
    message: shorten(message, MAX_MESSAGE_LENGTH),
    nodeId,
    stack: stack === undefined ? null : shorten(stack, MAX_STACK_LENGTH),
    code: code ?? undefined,
    causes: causes.length > 0 ? causes.map(toCause) : undefined,
    classes: [...new Set([error, ...causes].flatMap(classesOf))],
  };
}

/** Whether the failure or one of its causes has one of these as its name, code or class. */
export function matchesAny(failure: StoredFailure, names: readonly string[]): boolean {
  const { causes = [], classes = [] } = failure;
  const own = [failure, ...causes].flatMap(({ name, code }) => [name, code]);
  return names.some((name) => own.includes(name) || classes.includes(name));
}

/** The part of each cause that is safe in logs and metadata. An error may be wrapped to hide a secret in its message. */
export function withoutMessages(causes: readonly FailureCause[]): Omit<FailureCause, "message">[] {
  return causes.map(({ name, code }) => ({ name, code }));
}

/** The message as it goes to an error port. */
export function withFailure(
  message: RawMessage,
  failure: StoredFailure,
  attempts: number,
  now: number,
): RawMessage {
  // These two are not always set, and those of an earlier failure must not pass for this one's.
  const { "failure.code": _code, "failure.causes": _causes, ...kept } = readMetadata(message.envelope);
  const metadata = {
    ...kept,
    "failure.attempts": attempts,
    "failure.exception": failure.name,
    "failure.message": failure.message,
    "failure.time": new Date(now).toISOString(),
    failureReason: failure.message,
    ...(failure.code !== undefined && { "failure.code": failure.code }),
    ...(failure.causes && { "failure.causes": withoutMessages(failure.causes) }),
  };
  return replaceMetadata(message, metadata);
}

/** Reads a field of a thrown value, which may be anything, even a value that throws when it is read. */
export function fieldOf(thrown: unknown, key: string): unknown {
  return orUndefined(() => (thrown as Record<string, unknown>)[key]);
}

/** The least delay that an error asks for before the work is tried again, as from a `Retry-After` header. */
export function retryAfterOf(thrown: unknown): number {
  const retryAfterMs = fieldOf(thrown, "retryAfterMs");
  return typeof retryAfterMs === "number" && retryAfterMs > 0 ? Math.min(retryAfterMs, MAX_DURATION_MS) : 0;
}

function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function textAt(value: unknown, key: string): string | undefined {
  const field = fieldOf(value, key);
  return typeof field === "string" ? field : undefined;
}

function messageOf(error: unknown): string | undefined {
  return typeof error === "string" ? error : textAt(error, "message");
}

function kindOf(error: unknown): Omit<FailureCause, "message"> {
  const code = fieldOf(error, "code");
  const hasCode = typeof code === "string" || typeof code === "number";
  return {
    name: shorten(nameOf(error), MAX_NAME_LENGTH),
    code: hasCode ? shorten(String(code), MAX_NAME_LENGTH) : null,
  };
}

function toCause(cause: unknown): FailureCause {
  const { name, code } = kindOf(cause);
  return { name, message: shorten(messageOf(cause) ?? show(cause), MAX_CAUSE_MESSAGE_LENGTH), code };
}

/** A subclass that sets no `name` inherits that of a built-in error, and its class says more. */
function nameOf(error: unknown): string {
  const name = textAt(error, "name") || "Error";
  const isInherited =
    BUILT_IN_NAME.test(name) &&
    orUndefined(() => "name" in Object(error) && !Object.hasOwn(Object(error), "name"));
  return (isInherited && classesOf(error)[0]) || name;
}

/** Its class and that class's ancestors. */
function classesOf(error: unknown): readonly string[] {
  if (typeof error !== "object" || error === null) return [];
  const classes = orUndefined(() => {
    if (error instanceof RecordedError) return error.classes;
    const names: string[] = [];
    let prototype = Object.getPrototypeOf(error);
    for (let depth = 0; prototype && depth < MAX_CLASS_DEPTH; depth++) {
      const name = textAt(prototype.constructor, "name");
      if (name && name !== "Object") names.push(shorten(name, MAX_NAME_LENGTH));
      prototype = Object.getPrototypeOf(prototype);
    }
    return names;
  });
  return classes ?? [];
}

function causesOf(error: unknown): unknown[] {
  // A Set visits what is added while it is being walked, and breaks cycles.
  const found = new Set([error]);
  for (const each of found) {
    const errors = fieldOf(each, "errors");
    const inner = orUndefined(() => (Array.isArray(errors) ? [...errors.slice(0, MAX_CAUSES)] : [])) ?? [];
    for (const cause of [fieldOf(each, "cause"), ...inner]) {
      if (cause !== undefined && cause !== null && found.size <= MAX_CAUSES) found.add(cause);
    }
  }
  return [...found].slice(1);
}

/** Leaves out nested objects, where HTTP and database clients keep their credentials. */
function show(value: unknown): string {
  const options = { depth: 0, customInspect: false, breakLength: Number.POSITIVE_INFINITY };
  return orUndefined(() => inspect(value, options)) ?? "a value that cannot be read";
}
