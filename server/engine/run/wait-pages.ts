import type { JsonText } from "../../../sdk/format/json.js";
import type { RawMessage } from "../../nodes/message.js";
import {
  type DeliveryNote,
  decodeDeliveryState,
  encodeDeliveryState,
  type WaitPage,
} from "../journal/delivery-state.js";
import { readNoteAt } from "../journal/read-rows.js";
import { type Arrival, type Delivery, isFinished, newDelivery, outputsOf } from "./delivery.js";
import type { LinkedNode } from "./input.js";

const PAGE_SIZE = 64;
// A window gets pages once so many of its deliveries have a note of their own.
const MOST_UNPAGED = 2 * PAGE_SIZE;
// These first deliveries stay out of pages, since they are the likeliest to be answered next.
const KEPT_IN_FRONT = PAGE_SIZE / 2;
const CONTENT_KEY = "page";

/** For a page, and for a finished delivery in one. Neither is given to the handler. */
const NO_MESSAGE: RawMessage = {
  envelope: { id: "", traceId: "", priority: 0, timestamp: 0, metadata: {} },
  payload: "" as JsonText,
};

export const withoutMessage = (position: number): Arrival => ({ position, at: 0, message: NO_MESSAGE });

type Content = readonly (readonly [position: number, note: DeliveryNote])[];

interface PagedNode extends LinkedNode {
  storeValue(key: string, value: unknown): number;
}

interface Page {
  readonly phase: WaitPage;
  readonly cancelAlarm: (() => void) | undefined;
  isLoading: boolean;
}

/** Replaces a page in its window with the deliveries that it stands for. */
type Expand = (page: Delivery, members: readonly Delivery[]) => void;

/** The pages in a restored node's window. One is loaded when it gets to the front, or a wait in it is answered or due. */
export class WaitPages {
  /** How many open waits they stand for. */
  waits = 0;
  readonly #node: PagedNode;
  readonly #expand: Expand;
  readonly #pages = new Map<Delivery, Page>();

  constructor(node: PagedNode, expand: Expand) {
    this.#node = node;
    this.#expand = expand;
  }

  watch(delivery: Delivery, phase: WaitPage): void {
    const { expiresAt } = phase;
    const cancelAlarm =
      expiresAt === null ? undefined : this.#node.alarm(expiresAt, () => this.#load(delivery));
    this.#pages.set(delivery, { phase, cancelAlarm, isLoading: false });
    this.waits += phase.waits;
  }

  /** Returns whether the inbox must be left until they are loaded. An early signal goes to the oldest of all waits. */
  loadWanted(front: Delivery | undefined): boolean {
    const { run, node } = this.#node;
    if (front) this.#load(front);
    const answered = Array.from(run.inbox.pendingFor(node.index), ({ subjectId }) => subjectId);
    if (answered.length === 0) return false;
    for (const [delivery, { phase, isLoading }] of this.#pages) {
      const [lowest, highest] = phase.waitIds;
      if (!isLoading && answered.some((id) => id === null || (id >= lowest && id <= highest)))
        this.#load(delivery);
    }
    return this.#pages.size > 0 && answered.includes(null);
  }

  close(): void {
    for (const { cancelAlarm } of this.#pages.values()) cancelAlarm?.();
  }

  #load(delivery: Delivery): void {
    const page = this.#pages.get(delivery);
    if (!page || page.isLoading) return;
    page.isLoading = true;
    this.#node.fetch(
      () => this.#read(page.phase),
      (members) => {
        page.cancelAlarm?.();
        this.#pages.delete(delivery);
        this.waits -= page.phase.waits;
        this.#expand(delivery, members);
      },
    );
  }

  async #read({ contentAt }: WaitPage): Promise<Delivery[]> {
    const { run, node, inputs } = this.#node;
    const content = (await readNoteAt(run.host.reads, run.id, node.index, contentAt)) as Content;
    const arrivals = new Map<number, Arrival>();
    const members: Delivery[] = [];
    for (const [position, note] of content) {
      const state = decodeDeliveryState(note);
      if (!isFinished(state) && !arrivals.has(position)) {
        const found = await Promise.all(inputs.map((input) => input.readFrom(position)));
        for (const arrival of found.flat()) arrivals.set(arrival.position, arrival);
      }
      const arrival = isFinished(state) ? withoutMessage(position) : arrivals.get(position);
      if (!arrival) throw new Error(`The journal lacks the message at ${position}.`);
      members.push(newDelivery(arrival, state));
    }
    return members;
  }
}

/** For a run that is parking. If a node has many open waits, one note takes the place of the notes of each page. */
export function writePages(node: PagedNode, window: readonly Delivery[]): void {
  // A retry past the failure budget may give a finished delivery a new note, which a page would hide.
  const fitsPage = ({ state }: Delivery): boolean =>
    state.phase.kind === "wait" ||
    state.phase.kind === "stored" ||
    (state.phase.kind === "done" && !node.node.policy.failureBudget);
  if (window.filter(fitsPage).length <= MOST_UNPAGED) return;
  const pages: [first: Delivery, page: WaitPage][] = [];
  for (let from = KEPT_IN_FRONT; from < window.length; ) {
    const candidates = window.slice(from, from + PAGE_SIZE);
    const misfit = candidates.findIndex((delivery) => !fitsPage(delivery));
    const members = misfit < 0 ? candidates : candidates.slice(0, misfit);
    from += Math.max(1, members.length);
    if (members[0]) pages.push([members[0], storePage(node, members, window[from]?.position)]);
  }
  // These come last, so that a restore need not read what the pages replace.
  for (const [{ position }, page] of pages)
    node.notes.set(String(position), encodeDeliveryState({ attempt: 1, phase: { kind: "page", ...page } }));
}

function storePage(node: PagedNode, members: readonly Delivery[], next: number | undefined): WaitPage {
  const content: Content = members.map(({ position, state }) => [position, encodeDeliveryState(state)]);
  const waiting = members.filter(({ state }) => !isFinished(state));
  const waits = waiting.flatMap(({ state: { phase } }) => (phase.kind === "wait" ? phase : []));
  const ids = waits.map(({ id }) => id).sort();
  const expiries = waits.flatMap(({ expiresAt }) => expiresAt ?? []);
  const { position, state } = members.at(-1) as Delivery;
  for (const member of members.slice(1)) node.notes.withdraw(String(member.position));
  return {
    contentAt: node.storeValue(CONTENT_KEY, content),
    last: state.phase.kind === "stored" ? state.phase.last : position,
    next,
    waits: waits.length,
    waitIds: [ids[0] ?? "", ids.at(-1) ?? ""],
    expiresAt: expiries.length > 0 ? Math.min(...expiries) : null,
    bytes: waiting.reduce((sum, { bytes }) => sum + bytes, 0),
    outputs: members.reduce((sum, member) => sum + outputsOf(member.state), 0),
  };
}
