import type { StepContext } from "./context.js";

// A stream's type lists the nodes upstream of it as one flat union of these records. Each call adds a member and
// nests nothing, so the cost of checking a workflow does not compound with its length.

export interface NodeRecord<Id extends string, Output> {
  readonly node: Id;
  readonly output: Output;
}

/** A function that a test may replace. A child's steps are listed in its parent too. */
export interface StepRecord<Id extends string, Payload, Input, Metadata, Result, Progress = unknown> {
  readonly step: Id;
  readonly payload: Payload;
  readonly context: StepContext<Input, Metadata, Progress>;
  readonly result: Awaited<Result>;
}

export interface WaitRecord<Name, Decision extends string, Payload> {
  readonly signal: Name;
  readonly decision: Decision;
  readonly held: Payload;
}

export type WaitRecords<Name, Decision extends string, Payload> = Name extends unknown
  ? WaitRecord<Name, Decision, Payload>
  : never;

// `Records` is unknown after a function whose parameter is a plain `Stream<Payload>`.

export type NodeOutputs<Records> = unknown extends Records
  ? Record<string, unknown>
  : {
      [Each in Extract<Records, { node: string; output: unknown }> as Each["node"]]: Each["output"];
    };

export type StepRecords<Records> = unknown extends Records ? unknown : Extract<Records, { step: string }>;

type AnyWait = WaitRecord<unknown, string, unknown>;

/** The waits for this signal, or a generic wait if none is known. */
export type Waits<Records, Name> = [Extract<Records, { signal: Name }>] extends [never]
  ? AnyWait
  : Extract<Records, WaitRecord<Name, string, unknown>>;

/** A signal of a child, which can be sent to its parent. */
export interface ChildSignalRecord<Name, Signal> {
  readonly childSignal: Name;
  readonly type: Signal;
}

export interface ChildProgressRecord<Data> {
  readonly childProgress: Data;
}

/** What a parent's type has of a child's. */
export type ChildRecords<Child> =
  | (Child extends { steps: infer Steps } ? Steps : never)
  | (Child extends { signals: infer Signals }
      ? string extends keyof Signals
        ? never
        : { [Name in keyof Signals]: ChildSignalRecord<Name, Signals[Name]> }[keyof Signals]
      : never)
  | (Child extends { progress: infer Data }
      ? unknown extends Data
        ? never
        : ChildProgressRecord<Data>
      : never);

export type ChildSignalName<Records> = Records extends { childSignal: infer Name extends string }
  ? Name
  : never;

export type ChildSignal<Records, Name> = Records extends {
  childSignal: Name;
  type: infer Signal extends { data: unknown; decision: string };
}
  ? Signal
  : never;

export type ChildProgress<Records> = Records extends { childProgress: infer Data } ? Data : never;

/** Drops the name of the alias that made a type, which a user's declaration file would have to import. */
export type Resolved<Type> = [Type] extends [unknown] ? Type : never;
