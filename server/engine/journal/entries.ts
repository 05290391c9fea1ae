import type { Json, JsonText } from "../../../sdk/format/json.js";
import type { MoveFields, NodeEventFields } from "../../../sdk/model/events.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { Emission, Envelope } from "../../nodes/message.js";
import type { StoredRow } from "../../store/journal.js";
import type { SignalContent } from "../../store/schema.js";
import type { LastChild } from "./delivery-state.js";

// The stored form of a row's entries: a line each, its fields separated by tabs. Every field is JSON, which holds
// neither character, so a payload is copied in and cut out without being parsed or escaped.
//
//   M <port> <envelope> <payload>   the node emitted a message
//   N <key> <value>                 a note, for when the run is restored; without a value, the note is withdrawn
//   S <node index>                  a first message reached that node
//   E <event>                        an event for subscribers and the history
//
// Each line takes one position, and the row's head takes the next.

/** What it takes to run a message again that was dropped or routed after its last attempt. */
export interface SetAside {
  readonly position?: number;
  readonly state?: Json;
  readonly lastChild?: LastChild;
}

type StoredEventFields = Omit<
  NodeEventFields,
  "NodeStarted" | "NodeEnded" | "MessageEmitted" | "AttemptFailed" | "SignalTaken"
> & {
  SignalTaken: NodeEventFields["SignalTaken"] & Pick<SignalContent, "sent">;
  AttemptFailed: Omit<NodeEventFields["AttemptFailed"], "failure"> & {
    failure: StoredFailure;
    /** On a message's last attempt; false if it failed the node. Stored format 1 does not have it. */
    setAside?: SetAside | false;
  };
};
export type NodeEvent = {
  [Type in keyof StoredEventFields]: { type: Type } & StoredEventFields[Type];
}[keyof StoredEventFields];

/** The events in the row of a move, which belongs to no node. */
export type MoveEvent =
  | ({ type: "ExecutionMoved" } & MoveFields)
  | ({ type: "SignalExpired"; nodeId: string } & NodeEventFields["SignalExpired"]);

export type Entry = { readonly position: number } & (
  | ({ readonly kind: "message" } & Emission)
  | { readonly kind: "note"; readonly key: string; readonly value: unknown }
  | { readonly kind: "started"; readonly node: number }
  | { readonly kind: "event"; readonly event: NodeEvent | MoveEvent }
);

/** A list, because the names of its fields would outweigh a small payload. */
export function encodeEnvelope(envelope: Envelope): string {
  const { id, traceId, priority, timestamp, metadata, correlationId, sequenceNumber, sequenceSize, split } =
    envelope;
  const common = [id, traceId, priority, timestamp, metadata];
  const isItem = (correlationId ?? sequenceNumber ?? sequenceSize ?? split) !== undefined;
  return JSON.stringify(isItem ? [...common, correlationId, sequenceNumber, sequenceSize, split] : common);
}

function decodeEnvelope(encoded: string): Envelope {
  const [id, traceId, priority, timestamp, metadata, correlationId, sequenceNumber, sequenceSize, split] =
    JSON.parse(encoded);
  return {
    id,
    traceId,
    correlationId: correlationId ?? undefined,
    sequenceNumber: sequenceNumber ?? undefined,
    sequenceSize: sequenceSize ?? undefined,
    priority,
    timestamp,
    metadata,
    split: split ?? undefined,
  };
}

export function messageLine(port: string, encodedEnvelope: string, payload: JsonText): string {
  return `M\t${JSON.stringify(port)}\t${encodedEnvelope}\t${payload}`;
}

export function noteLine(key: string, value: unknown): string {
  return `N\t${JSON.stringify(key)}\t${value === undefined ? "" : JSON.stringify(value)}`;
}

export function startedLine(node: number): string {
  return `S\t${node}`;
}

export function eventLine(event: NodeEvent | MoveEvent): string {
  return `E\t${JSON.stringify(event)}`;
}

/** The message on a line, unless its port is not `wanted`. */
export function parseMessageLine(
  line: string,
  wanted: (port: string) => boolean = () => true,
): Emission | undefined {
  const portEnd = line.indexOf("\t", 2);
  const port: string = JSON.parse(line.slice(2, portEnd));
  if (!wanted(port)) return undefined;
  const envelopeEnd = line.indexOf("\t", portEnd + 1);
  const envelope = decodeEnvelope(line.slice(portEnd + 1, envelopeEnd));
  return { port, message: { envelope, payload: line.slice(envelopeEnd + 1) as JsonText } };
}

/** Says which entries to decode. */
export interface EntryFilter {
  readonly after: number;
  readonly ports?: (port: string, position: number) => boolean;
  readonly notes?: boolean;
  readonly events?: boolean;
}

function parseLine(line: string, position: number, filter: EntryFilter): Entry | undefined {
  if (line[0] === "M") {
    const { ports } = filter;
    const emission = ports && parseMessageLine(line, (port) => ports(port, position));
    return emission && { kind: "message", position, port: emission.port, message: emission.message };
  }
  if (line[0] === "N") {
    if (!filter.notes) return undefined;
    const [, key = "", value] = line.split("\t");
    return { kind: "note", position, key: JSON.parse(key), value: value ? JSON.parse(value) : undefined };
  }
  if (!filter.events) return undefined;
  const value = JSON.parse(line.slice(2));
  return line[0] === "S"
    ? { kind: "started", position, node: value }
    : { kind: "event", position, event: value };
}

export function parseEntries(row: StoredRow, filter: EntryFilter): Entry[] {
  const lines = row.entries === "" ? [] : row.entries.split("\n");
  const first = row.position - lines.length;
  const entries: Entry[] = [];
  for (let index = Math.max(0, filter.after + 1 - first); index < lines.length; index++) {
    const entry = parseLine(lines[index] as string, first + index, filter);
    if (entry) entries.push(entry);
  }
  return entries;
}
