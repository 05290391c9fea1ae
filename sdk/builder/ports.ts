import type { FailureMetadata, SignalMetadata } from "./metadata.js";
import type { NodeRecord, Resolved } from "./node-records.js";
import type { Stream } from "./stream.js";
import type { Scope } from "./stream-types.js";

// What a method returns when its node has more than one port.

export type Ports<Payloads, S extends Scope, Nodes, Metadata> = {
  readonly [Port in keyof Payloads]: Stream<Payloads[Port], S, Nodes, Metadata>;
};

export type FallibleStream<Payload, S extends Scope, Nodes, Metadata, Id extends string, Input> = Stream<
  Payload,
  S,
  Nodes,
  Metadata
> & {
  /** The inputs whose last attempt failed. If nothing is connected to this, such an input fails the execution. */
  readonly errors: Stream<Input, S, Nodes | NodeRecord<Id, Input>, Metadata & FailureMetadata>;
};

type Signal<S extends Scope, Name, Decision> = Resolved<
  SignalMetadata<Name, Decision, S["signals"][Name & keyof S["signals"]]>
>;

type Rejection<Decision> = Decision extends string
  ? Lowercase<Decision> extends "reject"
    ? Decision
    : never
  : never;

export type WaitStream<Payload, S extends Scope, Nodes, Metadata, Name, Decision> = Stream<
  Payload,
  S,
  Nodes,
  Metadata & Signal<S, Name, Exclude<Decision, Rejection<Decision>>>
> & {
  /** Messages answered with `reject`. If nothing is connected to this, a rejection fails the execution. */
  readonly rejected: Stream<Payload, S, Nodes, Metadata & Signal<S, Name, Rejection<Decision>>>;
  /** Messages that waited longer than `timeout`. If nothing is connected to this, a timeout fails the execution. */
  readonly timedOut: Stream<Payload, S, Nodes, Metadata>;
};

/** A stream for each signal, with that signal in its metadata. */
export type RaceStreams<Payload, S extends Scope, Nodes, Metadata, Name extends string, Decision> = {
  readonly [Each in Name]: Stream<Payload, S, Nodes, Metadata & Signal<S, Each, Decision>>;
} & {
  /** Messages for which none came in time. If nothing is connected to this, a timeout fails the execution. */
  readonly timedOut: Stream<Payload, S, Nodes, Metadata>;
};

export type NodeStream<Payload, S extends Scope, Nodes, Id extends string, Input> = FallibleStream<
  Payload,
  S,
  Nodes,
  unknown,
  Id,
  Input
> & {
  /** One of the node's other ports, which `workflow` checks. */
  port(name: string): Stream<Payload | Input, S, Nodes>;
};
