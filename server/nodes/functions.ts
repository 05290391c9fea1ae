import type { MessageContext, StepContext } from "../../sdk/builder/context.js";
import type { FunctionReference } from "../../sdk/format/definition.js";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../sdk/format/json.js";
import type { NodeSetup, Task } from "./behaviour.js";
import type { Envelope, RawMessage } from "./message.js";

/** Gives the function a copy of the payload that is its own. */
export function callFunction(
  { $fn: name }: FunctionReference,
  { functions }: NodeSetup,
  message: RawMessage,
  context: MessageContext,
): unknown {
  const call = functions.get(name);
  if (!call) throw new Error(`This server has not loaded the function "${name}"`);
  return call(parseJson(message.payload) as never, context as never);
}

export function isPromiseLike(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === "function";
}

/** The getter of a class, as a descriptor for an own property. Spreading an object copies only its own properties. */
function ownGetter(prototype: object, name: string): PropertyDescriptor {
  return { ...Object.getOwnPropertyDescriptor(prototype, name), enumerable: true };
}

/** Most functions read little of their context, so whatever costs anything is made on first use. */
export class FunctionContext implements MessageContext {
  readonly executionId: string;
  readonly messageId: string;
  readonly sequenceNumber: number | undefined;
  readonly sequenceSize: number | undefined;
  readonly #envelope: Envelope;
  readonly #task: Task;
  #metadata: JsonObject | undefined;
  #input: Json | undefined;

  constructor({ envelope }: RawMessage, task: Task) {
    this.executionId = task.executionId;
    this.messageId = envelope.id;
    this.sequenceNumber = envelope.sequenceNumber;
    this.sequenceSize = envelope.sequenceSize;
    this.#envelope = envelope;
    this.#task = task;
    Object.defineProperty(this, "metadata", METADATA);
    Object.defineProperty(this, "input", INPUT);
  }

  get metadata(): JsonObject {
    this.#metadata ??= parseJson(stringifyJson(this.#envelope.metadata)) as JsonObject;
    return this.#metadata;
  }

  get input(): Json {
    this.#input ??= parseJson(this.#task.input);
    return this.#input;
  }
}

export class AttemptContext extends FunctionContext implements StepContext {
  readonly attempt: number;
  readonly idempotencyKey: string;
  readonly progress: (data: unknown) => void;
  readonly #task: Task;

  constructor(message: RawMessage, task: Task) {
    super(message, task);
    this.attempt = task.attempt;
    this.idempotencyKey = task.key;
    this.progress = (data) => task.progress(data);
    this.#task = task;
    Object.defineProperty(this, "abortSignal", ABORT_SIGNAL);
  }

  get abortSignal(): AbortSignal {
    return this.#task.abortSignal();
  }
}

const METADATA = ownGetter(FunctionContext.prototype, "metadata");
const INPUT = ownGetter(FunctionContext.prototype, "input");
const ABORT_SIGNAL = ownGetter(AttemptContext.prototype, "abortSignal");
