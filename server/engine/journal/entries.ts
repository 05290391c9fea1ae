import type { MoveFields, NodeEventFields } from "../../../sdk/model/events.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { State } from "../../nodes/behaviour.js";
import type { Emission, Envelope } from "../../nodes/message.js";
import { SharedValue } from "../../payloads/shared-value.js";
import type { StoredRow } from "../../store/journal.js";
import type { SignalContent } from "../../store/schema.js";
import type { LastChild } from "./delivery-state.js";
import {
  decodeStructure,
  encodeStructure,
  type Refer,
  type Resolve,
  type StoredPayload,
} from "./references.js";

// The stored form of a row's entries: a line each, its fields separated by tabs. Every field is JSON, which holds
// neither character, so a payload is copied in and cut out without being parsed or escaped.
//
//   M <port> <envelope> <payload>   the node emitted a message
//   N <key> <value>                 a note, for when the run is restored; without a value, the note is withdrawn
//   S <node index>                  a first message reached that node
//   E <event>                        an event for subscribers and the history
//
// Each line takes one position, and the row's head takes the next. A payload may be a reference instead
// (`references.ts`). So may an envelope's metadata, which is then null in the envelope and a field after it.

/** What it takes to run a message again that was dropped or routed after its last attempt. */
export interface SetAside {
  readonly position?: number;
  readonly state?: State;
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
  | { readonly kind: "note"; readonly key: string; readonly value: unknown; readonly bytes: number }
  | { readonly kind: "started"; readonly node: number }
  | { readonly kind: "event"; readonly event: NodeEvent | MoveEvent }
);

/** A list, because the names of its fields would outweigh a small payload. */
export function encodeEnvelope(envelope: Envelope, refer: Refer): string {
  const { id, traceId, priority, timestamp, metadata, correlationId, sequenceNumber, sequenceSize, split } =
    envelope;
  const common = [id, traceId, priority, timestamp, metadata];
  const isItem = (correlationId ?? sequenceNumber ?? sequenceSize ?? split) !== undefined;
  const text = JSON.stringify(
    isItem ? [...common, correlationId, sequenceNumber, sequenceSize, split] : common,
  );
  return metadata instanceof SharedValue ? `${text}\t${refer(metadata)}` : text;
}

function decodeEnvelope(encoded: string, sharedMetadata: () => SharedValue): Envelope {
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
    metadata: metadata ?? sharedMetadata(),
    split: split ?? undefined,
  };
}

export function messageLine(port: string, encodedEnvelope: string, payload: StoredPayload): string {
  return `M\t${JSON.stringify(port)}\t${encodedEnvelope}\t${payload}`;
}

export function noteLine(key: string, value: unknown, refer: Refer): string {
  return `N\t${JSON.stringify(key)}\t${value === undefined ? "" : encodeStructure(value, refer)}`;
}

export function startedLine(node: number): string {
  return `S\t${node}`;
}

export function eventLine(event: NodeEvent | MoveEvent, refer: Refer): string {
  return `E\t${encodeStructure(event, refer)}`;
}

/** The message on a line, unless its port is not `wanted`. */
export function parseMessageLine(
  line: string,
  resolve: Resolve,
  wanted: (port: string) => boolean = () => true,
): Emission | undefined {
  const portEnd = line.indexOf("\t", 2);
  const port: string = JSON.parse(line.slice(2, portEnd));
  if (!wanted(port)) return undefined;
  const envelopeEnd = line.indexOf("\t", portEnd + 1);
  let payloadStart = envelopeEnd + 1;
  const envelope = decodeEnvelope(line.slice(portEnd + 1, envelopeEnd), () => {
    payloadStart = line.indexOf("\t", payloadStart) + 1;
    return resolve(line.slice(envelopeEnd + 1, payloadStart - 1)) as SharedValue;
  });
  return { port, message: { envelope, payload: resolve(line.slice(payloadStart)) } };
}

/** Says which entries to decode. */
export interface EntryFilter {
  readonly after: number;
  readonly ports?: (port: string, position: number) => boolean;
  readonly notes?: boolean;
  readonly events?: boolean;
}

/** A row, with the shared values that its wanted entries refer to. */
export interface ReadRow extends StoredRow {
  readonly resolve: Resolve;
}

/** The references in a line. */
export function referencesIn(line: string): StoredPayload[] {
  return line.match(/(?<=\t)@[^\t]*/g) ?? [];
}

/** The references in the entries of a row that may pass a filter. */
export function wantedReferences(
  row: StoredRow,
  { after, ports, notes, events }: EntryFilter,
): StoredPayload[] {
  const lines = row.entries.split("\n");
  const wanted: Record<string, unknown> = { M: ports, N: notes, E: events };
  const first = Math.max(0, after + 1 - (row.position - lines.length));
  return lines.slice(first).flatMap((line) => (wanted[line.charAt(0)] ? referencesIn(line) : []));
}

function parseLine(line: string, position: number, filter: EntryFilter, resolve: Resolve): Entry | undefined {
  if (line[0] === "M") {
    const { ports } = filter;
    const emission = ports && parseMessageLine(line, resolve, (port) => ports(port, position));
    return emission && { kind: "message", position, port: emission.port, message: emission.message };
  }
  if (line[0] === "N") {
    if (!filter.notes) return undefined;
    const [, key = "", ...fields] = line.split("\t");
    const value = fields[0] ? decodeStructure(fields, resolve) : undefined;
    return { kind: "note", position, key: JSON.parse(key), value, bytes: line.length };
  }
  if (!filter.events) return undefined;
  const value = decodeStructure(line.slice(2).split("\t"), resolve);
  return line[0] === "S"
    ? { kind: "started", position, node: value as number }
    : { kind: "event", position, event: value as NodeEvent | MoveEvent };
}

export function parseEntries(row: ReadRow, filter: EntryFilter): Entry[] {
  const lines = row.entries === "" ? [] : row.entries.split("\n");
  const first = row.position - lines.length;
  const entries: Entry[] = [];
  for (let index = Math.max(0, filter.after + 1 - first); index < lines.length; index++) {
    const entry = parseLine(lines[index] as string, first + index, filter, row.resolve);
    if (entry) entries.push(entry);
  }
  return entries;
}
