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
  /** The error's `code`, if it has one. */
  readonly "failure.code"?: string;
  /** The name and code of its causes and inner errors, if it has any. Their messages may hold secrets. */
  readonly "failure.causes"?: { name: string; code: string | null }[];
}

/** What remains known of `Metadata` when another wait overwrites its signal. */
export type WithoutSignal<Metadata> = [Metadata] extends [FailureMetadata] ? FailureMetadata : unknown;
