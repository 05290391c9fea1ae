import type { JsonObject } from "../../../sdk/format/json.js";
import { DEFAULT_PORT } from "../../../sdk/format/plan.js";
import type { Emission, Envelope, RawMessage } from "../../nodes/message.js";
import { isSame } from "../../payloads/plain-values.js";
import { SharedValue } from "../../payloads/shared-value.js";
import type { Refer, Resolve } from "./references.js";

// The two lines for a message:
//
//   M <port> <envelope> <payload>
//   I <port> <id> <sequence number> <payload>   an item whose envelope is otherwise that of the row's last M line
//
// If an envelope's metadata is a shared value, it is null in the envelope, and a reference in a field after it.

const DEFAULT_NAME = JSON.stringify(DEFAULT_PORT);

/** A list, because the names of its fields would outweigh a small payload. */
function encodeEnvelope(envelope: Envelope, refer: Refer): string {
  const { id, traceId, priority, timestamp, metadata, correlationId, sequenceNumber, sequenceSize, split } =
    envelope;
  const common = [id, traceId, priority, timestamp, metadata];
  const isItem = (correlationId ?? sequenceNumber ?? sequenceSize ?? split) !== undefined;
  const text = JSON.stringify(
    isItem ? [...common, correlationId, sequenceNumber, sequenceSize, split] : common,
  );
  return metadata instanceof SharedValue ? `${text}\t${refer(metadata)}` : text;
}

function decodeEnvelope(fields: Fields, resolve: Resolve): Envelope {
  const [id, traceId, priority, timestamp, metadata, correlationId, sequenceNumber, sequenceSize, split] =
    JSON.parse(fields.next());
  return {
    id,
    traceId,
    correlationId: correlationId ?? undefined,
    sequenceNumber: sequenceNumber ?? undefined,
    sequenceSize: sequenceSize ?? undefined,
    priority,
    timestamp,
    metadata: metadata ?? resolve(fields.next()),
    split: split ?? undefined,
  };
}

function isItemLike(item: Envelope, other: Envelope): boolean {
  return (
    item.sequenceNumber !== undefined &&
    isSame(item.metadata, other.metadata as JsonObject) &&
    item.correlationId === other.correlationId &&
    item.split === other.split &&
    item.sequenceSize === other.sequenceSize &&
    item.timestamp === other.timestamp &&
    item.traceId === other.traceId &&
    item.priority === other.priority
  );
}

/** Writes the message lines of one row after another. */
export class MessageWriter {
  /** Of the last M line, unless its metadata is shared. Most nodes pass on the envelope that they were given. */
  #envelope: Envelope | undefined;
  #encoded = "";
  #isInRow = false;

  beginRow(): void {
    this.#isInRow = false;
  }

  line(port: string, { envelope, payload }: RawMessage, refer: Refer): string {
    const name = port === DEFAULT_PORT ? DEFAULT_NAME : JSON.stringify(port);
    if (this.#isInRow && this.#envelope && isItemLike(envelope, this.#envelope))
      return `I\t${name}\t"${envelope.id}"\t${envelope.sequenceNumber}\t${refer(payload)}`;
    if (envelope !== this.#envelope) this.#encoded = encodeEnvelope(envelope, refer);
    this.#envelope = envelope.metadata instanceof SharedValue ? undefined : envelope;
    this.#isInRow = true;
    return `M\t${name}\t${this.#encoded}\t${refer(payload)}`;
  }
}

/** Cuts a line into its fields, after the letter. The last, which may be long, is not searched. */
class Fields {
  readonly #line: string;
  #start = 2;

  constructor(line: string) {
    this.#line = line;
  }

  next(): string {
    const start = this.#start;
    this.#start = this.#line.indexOf("\t", start) + 1;
    return this.#line.slice(start, this.#start - 1);
  }

  rest(): string {
    return this.#line.slice(this.#start);
  }
}

export const isMessageLine = (line: string): boolean => line[0] === "M" || line[0] === "I";

/** Reads the message lines of one row. It must be shown each M line, in order. */
export class MessageReader {
  readonly #resolve: Resolve;
  #lastLine = "";
  #lastEnvelope: Envelope | undefined;

  constructor(resolve: Resolve) {
    this.#resolve = resolve;
  }

  skip(line: string): void {
    if (line[0] === "M") [this.#lastLine, this.#lastEnvelope] = [line, undefined];
  }

  /** The message on a line, unless its port is not `wanted`. */
  read(line: string, wanted: (port: string) => boolean = () => true): Emission | undefined {
    this.skip(line);
    const fields = new Fields(line);
    const port: string = JSON.parse(fields.next());
    if (!wanted(port)) return undefined;
    const envelope = line[0] === "M" ? decodeEnvelope(fields, this.#resolve) : this.#itemEnvelope(fields);
    return { port, message: { envelope, payload: this.#resolve(fields.rest()) } };
  }

  #itemEnvelope(fields: Fields): Envelope {
    if (!this.#lastEnvelope) {
      const last = new Fields(this.#lastLine);
      last.next();
      this.#lastEnvelope = decodeEnvelope(last, this.#resolve);
    }
    return { ...this.#lastEnvelope, id: JSON.parse(fields.next()), sequenceNumber: Number(fields.next()) };
  }
}
