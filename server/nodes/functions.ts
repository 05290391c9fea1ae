import type { MessageContext, StepContext, StepLog } from "../../sdk/builder/context.js";
import type { FunctionReference } from "../../sdk/format/definition.js";
import type { Json, JsonObject } from "../../sdk/format/json.js";
import { LOG_LEVELS } from "../../sdk/model/attempts.js";
import { copyValue } from "../payloads/payload.js";
import type { NodeSetup, Task } from "./behaviour.js";
import { copyMetadata, type Envelope, type RawMessage } from "./message.js";

/** Gives the function a copy of the payload that is its own. */
export function callFunction(
  { $fn: name }: FunctionReference,
  { functions }: NodeSetup,
  message: RawMessage,
  context: FunctionContext,
): unknown {
  const call = functions.get(name);
  if (!call) throw new Error(`This server has not loaded the function "${name}"`);
  return call(copyValue(message.payload) as never, new Proxy(context, SPREADABLE) as never);
}

export function isPromiseLike(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === "function";
}

/** Spreading an object copies only its own properties, so this shows a context's getters as such. Defining them is slower. */
const SPREADABLE: ProxyHandler<FunctionContext> = {
  get: (context, key) => Reflect.get(context, key),
  ownKeys: (context) => [...new Set([...Reflect.ownKeys(context), ...gettersOf(context)])],
  getOwnPropertyDescriptor: (context, key) =>
    Reflect.getOwnPropertyDescriptor(context, key) ??
    (gettersOf(context).includes(key)
      ? { get: () => Reflect.get(context, key), enumerable: true, configurable: true }
      : undefined),
};

function gettersOf(context: FunctionContext): (string | symbol)[] {
  return context instanceof AttemptContext
    ? ["metadata", "input", "now", "log", "once", "abortSignal"]
    : ["metadata", "input", "now"];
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
  }

  get metadata(): JsonObject {
    this.#metadata ??= copyMetadata(this.#envelope);
    return this.#metadata;
  }

  get input(): Json {
    this.#input ??= copyValue(this.#task.input);
    return this.#input;
  }

  get now(): Date {
    return new Date(this.#task.now());
  }
}

export class AttemptContext extends FunctionContext implements StepContext {
  readonly attempt: number;
  readonly idempotencyKey: string;
  declare readonly undoes?: string;
  readonly progress: (data: unknown) => void;
  readonly #task: Task;

  constructor(message: RawMessage, task: Task) {
    super(message, task);
    this.attempt = task.attempt;
    this.idempotencyKey = task.key;
    if (task.undoes !== undefined) this.undoes = task.undoes;
    this.progress = (data) => task.progress(data);
    this.#task = task;
  }

  get log(): StepLog {
    const methods = LOG_LEVELS.map((level) => [
      level,
      (message: unknown, fields: unknown) => this.#task.log(level, message, fields),
    ]);
    return Object.fromEntries(methods);
  }

  get once(): StepContext["once"] {
    return (transaction, name, work) =>
      this.#task.once(transaction, [this.idempotencyKey, name], work) as Promise<never>;
  }

  get abortSignal(): AbortSignal {
    return this.#task.abortSignal();
  }
}
