import { type Duration, toMilliseconds } from "../format/duration.js";
import type { WorkflowTypes } from "../format/workflow.js";
import type { Backend, KeyAddress } from "./backend.js";
import { checkOptions, SIGNAL_OPTIONS } from "./checked-options.js";
import { MillraceError, unknownKey } from "./errors.js";
import type { KeySignalReceipt } from "./execution.js";
import { Handle } from "./handle.js";
import { requireKey } from "./keys-and-tags.js";
import type { InTransaction, ReceiptIn, Transaction } from "./transaction.js";
import type { OptionsParameter, SignalName, SignalOptions } from "./typed.js";

export interface KeepOptions {
  /** If the key has no stored execution, keep the signal this long for its first. Without it, that is `NOT_FOUND`. */
  readonly keepFor?: Duration;
}

/** The latest execution with a key. Each call looks that up anew, so `summary()` has its id. */
export class KeyHandle<Types extends WorkflowTypes = WorkflowTypes> extends Handle<Types> {
  readonly #backend: Backend;
  readonly #address: KeyAddress;

  constructor(backend: Backend, workflow: Omit<KeyAddress, "key">, key: string | number) {
    super(backend);
    this.#backend = backend;
    this.#address = { ...workflow, key: requireKey(key) };
  }

  protected async locate(): Promise<string> {
    const execution = await this.#backend.executionByKey(this.#address);
    if (!execution) throw unknownKey(this.#address);
    return execution.id;
  }

  /** Its `idempotencyKey` counts across all the executions that have this key. */
  async signal<Name extends SignalName<Types>, In extends Transaction | undefined = undefined>(
    name: Name,
    ...[options]: OptionsParameter<SignalOptions<Types, Name> & KeepOptions & InTransaction<In>>
  ): Promise<ReceiptIn<In, KeySignalReceipt>> {
    checkOptions("signal", options, SIGNAL_OPTIONS, { keepFor: "other" });
    const { keepFor, transaction, ...signal } = options ?? {};
    const request = { ...signal, ...this.#address, name, keepForMs: keepMsOf(keepFor) };
    const backend = this.#backend;
    return (
      transaction === undefined
        ? backend.signalByKey(request)
        : backend.signalInTransaction(request, transaction)
    ) as Promise<never>;
  }
}

function keepMsOf(keepFor: Duration | undefined): number | undefined {
  try {
    return keepFor === undefined ? undefined : toMilliseconds(keepFor);
  } catch (cause) {
    throw new MillraceError("BAD_INPUT", `keepFor: ${(cause as Error).message}`, { cause });
  }
}
