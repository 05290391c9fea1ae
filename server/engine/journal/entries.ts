import type { FailedAttempt } from "../../../sdk/model/attempts.js";
import type { MoveFields, NodeEventFields, RefusalFields } from "../../../sdk/model/events.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { State } from "../../nodes/behaviour.js";
import type { Emission, RawMessage } from "../../nodes/message.js";
import type { StoredRow } from "../../store/journal.js";
import type { SignalContent } from "../../store/schema.js";
import type { LastChild } from "./delivery-state.js";
import { isMessageLine, MessageReader } from "./message-lines.js";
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
//   M or I ...                      the node emitted a message (`message-lines.ts`)
//   N <key> <value>                 a note, for when the run is restored; without a value, the note is withdrawn
//   S <node index>                  a first message reached that node
//   A <attempt>                     what the `AttemptFailed` event after it leaves out
//   E <event>                       an event for subscribers and the history
//
// Each line takes one position, and the row's head takes the next. A payload may be a reference instead
// (`references.ts`).

/** What it takes to run a message again that was dropped or routed after its last attempt. */
export interface SetAside {
  readonly position?: number;
  readonly state?: State;
  readonly lastChild?: LastChild;
}

export interface AttemptDetails extends Pick<FailedAttempt, "outcome"> {
  readonly input: RawMessage;
  /** The node's last `Logged` event is this attempt's. */
  readonly hasLogs?: true;
}

type StoredEventFields = Omit<
  NodeEventFields,
  | "NodeStarted"
  | "NodeEnded"
  | "MessageEmitted"
  | "AttemptFailed"
  | "SignalTaken"
  | "WaitOpened"
  | "ProgressReported"
> & {
  /** It has `attempt` only past the first, and `workId` only in an attempt's first report. */
  ProgressReported: Omit<NodeEventFields["ProgressReported"], "attempt" | "workId"> & {
    attempt?: number;
    workId?: string;
  };
  /** It has `names` only if there are several. */
  WaitOpened: Omit<NodeEventFields["WaitOpened"], "names"> & { names?: readonly string[] };
  SignalTaken: NodeEventFields["SignalTaken"] & Pick<SignalContent, "sent">;
  AttemptFailed: Omit<NodeEventFields["AttemptFailed"], "failure"> & {
    failure: StoredFailure;
    /** On a message's last attempt; false if it failed the node. Stored format 1 does not have it. */
    setAside?: SetAside | false;
  };
};
export type NodeEvent =
  | {
      [Type in keyof StoredEventFields]: { type: Type } & StoredEventFields[Type];
    }[keyof StoredEventFields]
  | RefusalEvent;

/** It is in the row of whichever node was at work. */
export type RefusalEvent = { readonly type: "SignalRefused" } & RefusalFields;

/** The events in the row of a move, which belongs to no node. */
export type MoveEvent =
  | ({ type: "ExecutionMoved" } & MoveFields)
  | ({ type: "SignalExpired"; nodeId: string } & NodeEventFields["SignalExpired"]);

export type Entry = { readonly position: number } & (
  | ({ readonly kind: "message" } & Emission)
  | { readonly kind: "note"; readonly key: string; readonly value: unknown; readonly bytes: number }
  | ({ readonly kind: "attempt" } & AttemptDetails)
  | { readonly kind: "started"; readonly node: number }
  | { readonly kind: "event"; readonly event: NodeEvent | MoveEvent }
);

export function noteLine(key: string, value: unknown, refer: Refer): string {
  return `N\t${JSON.stringify(key)}\t${value === undefined ? "" : encodeStructure(value, refer)}`;
}

export function startedLine(node: number): string {
  return `S\t${node}`;
}

export function attemptLine(details: AttemptDetails, refer: Refer): string {
  return `A\t${encodeStructure(details, refer)}`;
}

export function eventLine(event: NodeEvent | MoveEvent, refer: Refer): string {
  return `E\t${encodeStructure(event, refer)}`;
}

/** Says which entries to decode. */
export interface EntryFilter {
  readonly after: number;
  readonly ports?: (port: string, position: number) => boolean;
  readonly notes?: boolean;
  readonly events?: boolean;
  readonly attempts?: boolean;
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
  { after, ports, notes, events, attempts }: EntryFilter,
): StoredPayload[] {
  const lines = row.entries.split("\n");
  const wanted: Record<string, unknown> = { M: ports, I: ports, N: notes, E: events, A: attempts };
  const first = Math.max(0, after + 1 - (row.position - lines.length));
  return lines.slice(first).flatMap((line) => (wanted[line.charAt(0)] ? referencesIn(line) : []));
}

/** For any line but a message's. */
function parseLine(line: string, position: number, filter: EntryFilter, resolve: Resolve): Entry | undefined {
  if (line[0] === "N") {
    if (!filter.notes) return undefined;
    const [, key = "", ...fields] = line.split("\t");
    const value = fields[0] ? decodeStructure(fields, resolve) : undefined;
    return { kind: "note", position, key: JSON.parse(key), value, bytes: line.length };
  }
  if (!(line[0] === "A" ? filter.attempts : filter.events)) return undefined;
  const value = decodeStructure(line.slice(2).split("\t"), resolve);
  if (line[0] === "A") return { kind: "attempt", position, ...(value as AttemptDetails) };
  return line[0] === "S"
    ? { kind: "started", position, node: value as number }
    : { kind: "event", position, event: value as NodeEvent | MoveEvent };
}

export function parseEntries(row: ReadRow, filter: EntryFilter): Entry[] {
  const lines = row.entries === "" ? [] : row.entries.split("\n");
  const first = row.position - lines.length;
  const entries: Entry[] = [];
  const messages = new MessageReader(row.resolve);
  const { after, ports } = filter;
  for (const [index, line] of lines.entries()) {
    const position = first + index;
    if (position <= after) messages.skip(line);
    else if (isMessageLine(line)) {
      const emission = ports && messages.read(line, (port) => ports(port, position));
      if (emission)
        entries.push({ kind: "message", position, port: emission.port, message: emission.message });
    } else {
      const entry = parseLine(line, position, filter, row.resolve);
      if (entry) entries.push(entry);
    }
  }
  return entries;
}
