/** What a wait adds to the message that it releases. */
export interface SignalMetadata<Name = string, Decision = string, Data = unknown> {
  readonly "signal.name": Name;
  readonly "signal.decision": Decision;
  readonly "signal.data": Data;
  /** Who sent the signal, if the server knows. */
  readonly "signal.by"?: string;
}

/** What a message on an `errors` stream carries. */
export interface FailureMetadata {
  readonly "failure.message": string;
  /** The error's name. */
  readonly "failure.exception": string;
  readonly "failure.attempts": number;
}

/** What remains known of `Metadata` when another wait overwrites its signal. */
export type WithoutSignal<Metadata> = [Metadata] extends [FailureMetadata] ? FailureMetadata : unknown;
