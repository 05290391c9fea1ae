import Denque from "denque";
import { ERROR_PORT, type Link, type PlanNode } from "../../../sdk/format/plan.js";
import { sizeOf } from "../../nodes/message.js";
import { parseEntries } from "../journal/entries.js";
import { countEarlier, parseHead } from "../journal/head.js";
import { sourcesOf } from "../journal/layout.js";
import { readPage } from "../journal/read-rows.js";
import type { Arrival } from "./delivery.js";
import type { NodeContext } from "./run-context.js";

const BUFFER_BYTES = 8 * 1024 * 1024;
const SMALLEST_BUFFER_BYTES = 64 * 1024;
// What a message costs beyond its payload and metadata.
const MESSAGE_BYTES = 300;
const LARGEST_PAGE_BYTES = 1024 * 1024;
const FEW_ROWS = 2;

/** A node at either end of a link. */
export interface LinkedNode extends NodeContext {
  readonly inputs: readonly Input[];
  readonly outputs: readonly Input[];
}

/**
 * A link as a cursor over its source's output. Messages are handed over in memory while the target keeps up;
 * when it falls behind they are read back from the journal, so neither node holds up the other.
 */
export class Input {
  readonly link: Link;
  readonly source: LinkedNode;
  readonly target: LinkedNode;
  /** No message from before a move has a higher position than this. */
  readonly #earlierThrough: number = 0;
  readonly #buffer = new Denque<Arrival>();
  #bytes = 0;
  /** The buffer holds every message of this link up to this position that has not been taken. */
  #through: number;
  #reading = false;
  /** Doubles with each read, so that a wake-up for one message reads one row. */
  #pageRows = 1;

  constructor(link: Link, source: LinkedNode, target: LinkedNode) {
    this.link = link;
    this.source = source;
    this.target = target;
    for (const { through } of link.earlier) this.#earlierThrough = Math.max(this.#earlierThrough, through);
    this.#through = target.head.cursor;
  }

  get hasCarried(): boolean {
    return (
      Boolean(this.source.head.sent[this.link.slot]) ||
      (this.#earlierThrough > 0 && countEarlier(this.link) > 0)
    );
  }

  get isReading(): boolean {
    return this.#reading;
  }

  get #isBehind(): boolean {
    return this.#through < Math.max(this.source.head.last[this.link.slot] ?? 0, this.#earlierThrough);
  }

  /** Its source has ended and every message has been taken. */
  get isDrained(): boolean {
    return this.source.head.end !== undefined && this.#buffer.isEmpty() && !this.#isBehind;
  }

  get #capacity(): number {
    return this.target.run.host.memory.isFull ? SMALLEST_BUFFER_BYTES : BUFFER_BYTES;
  }

  carry(arrival: Arrival): void {
    if (!this.#isBehind && this.#bytes < this.#capacity) {
      this.#push(arrival);
      this.#through = arrival.position;
    }
    const { sent, last } = this.source.head;
    const { slot } = this.link;
    sent[slot] = (sent[slot] ?? 0) + 1;
    last[slot] = arrival.position;
    this.target.wake();
  }

  /** The next message; null if there is one but it has to be read first. */
  peek(): Arrival | null | undefined {
    const next = this.#buffer.peekFront();
    if (next || !this.#isBehind) return next;
    this.#read();
    return null;
  }

  take(): void {
    this.#count(this.#buffer.shift() as Arrival, -1);
    // Reading ahead keeps a long run of messages from stalling at the end of each page.
    if (this.#pageRows > 2 && this.#bytes < Math.min(LARGEST_PAGE_BYTES, this.#capacity) && this.#isBehind)
      this.#read();
  }

  #push(arrival: Arrival): void {
    this.#buffer.push(arrival);
    this.#count(arrival, 1);
  }

  #count({ message }: Arrival, change: 1 | -1): void {
    const bytes = change * (sizeOf(message) + MESSAGE_BYTES);
    this.#bytes += bytes;
    this.target.run.memory.add(bytes);
  }

  /** Drops the messages up to a position, without reading those that it has not read. */
  skipThrough(position: number): void {
    while ((this.#buffer.peekFront()?.position ?? Number.POSITIVE_INFINITY) <= position)
      this.#count(this.#buffer.shift() as Arrival, -1);
    this.#through = Math.max(this.#through, position);
  }

  #read(): void {
    if (this.#reading) return;
    const { run } = this.target;
    const { durable } = run.journal;
    if (durable <= this.#through) {
      this.target.awaitCommit();
      return;
    }
    this.#reading = true;
    const [after, maxRows] = [this.#through, this.#pageRows];
    this.#pageRows = Math.min(this.#pageRows * 2, 1024);
    this.target.fetch(
      () => this.#readAfter(after, maxRows),
      ({ arrivals, through }) => {
        for (const arrival of arrivals) if (arrival.position > this.#through) this.#push(arrival);
        this.#through = Math.max(this.#through, through);
        this.#reading = false;
      },
    );
  }

  /** A few of the link's recorded messages from a position on, whether or not they have been taken. */
  async readFrom(position: number): Promise<Arrival[]> {
    return (await this.#readAfter(position - 1, FEW_ROWS)).arrivals;
  }

  /** The link has no other message up to `through`. */
  async #readAfter(after: number, maxRows: number): Promise<{ arrivals: Arrival[]; through: number }> {
    const { run } = this.target;
    const { durable } = run.journal;
    const { nodes, carries } = sourcesOf(this.link, after);
    const range = { executionId: run.id, nodes, after, maxRows, maxBytes: LARGEST_PAGE_BYTES };
    const { rows, truncated } = await readPage(run.host.reads, range, { after, ports: () => true });
    const arrivals: Arrival[] = [];
    for (const row of rows) {
      const { at } = parseHead(row.head);
      const withdrawnThrough =
        run.headOf(run.workflow.plan.nodes[row.node] as PlanNode).rerun?.withdrawnThrough ?? 0;
      const ports = (port: string, position: number): boolean =>
        carries(row.node, port, position) && !(port === ERROR_PORT && position <= withdrawnThrough);
      for (const entry of parseEntries(row, { after, ports }))
        if (entry.kind === "message") arrivals.push({ position: entry.position, at, message: entry.message });
    }
    return { arrivals, through: Math.max(rows.at(-1)?.position ?? 0, truncated ? 0 : durable) };
  }
}

export const hasCarried = (input: Input): boolean => input.hasCarried;
