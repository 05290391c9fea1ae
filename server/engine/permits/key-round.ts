import type { LimitRule } from "../../../sdk/format/shared-limits.js";
import type { LimitWrites, QueuedRequest } from "../../store/permits.js";
import type { LimitUsage } from "../../store/schema.js";
import { Allowance, type Moment } from "./allowance.js";
import {
  inQueueOrder,
  type LocalKey,
  nameOfRequest,
  type Outgoing,
  type PermitRequest,
} from "./local-key.js";

// An execution is woken this long before its turn, so that it is in memory by then.
const NEAR_MS = 300;
// A permit is kept this long for a request. Its server may be dead or full, and the others must not wait for that.
const TURN_MS = 1000;
const MAX_PAGE = 256;
// A page also has these, in case some before them belong to executions that have ended.
const PAGE_SURPLUS = 16;
// Spare permits are at most this part of those that are free, so a limit below its inverse has none.
const SPARE_SHARE = 1 / 16;

/** A request in the order of the queue: one of this server's, or the row of any other. */
type Entry = Pick<QueuedRequest, "priority" | "id"> &
  ({ own: PermitRequest; row?: QueuedRequest } | { own?: undefined; row: QueuedRequest });

/** Decides, for one locked key, who gets the permits that are free. */
export class KeyRound {
  readonly key: LocalKey;
  readonly outgoing: Outgoing;
  /** How many requests to read from the queue. */
  readonly pageSize: number;
  /** Whether another server has a request whose turn has come or is near. */
  concernsPeers = false;
  /** On the engine's clock. */
  dueAt: number | null = null;
  readonly #moment: Moment;
  readonly #allowance: Allowance;
  readonly #free: number;
  readonly #freeSoon: number;
  readonly #granted: PermitRequest[] = [];
  /** After one request has missed its turn, many may be unable to come. They are all called at once, and not one a second. */
  readonly #callsAll: boolean;
  #hasLapsed = false;
  #spare: number | undefined;

  constructor(key: LocalKey, usage: LimitUsage | null, declared: readonly LimitRule[], moment: Moment) {
    this.key = key;
    this.outgoing = key.takeOutgoing();
    this.#moment = moment;
    this.#allowance = new Allowance(usage, this.outgoing.report, declared, moment);
    this.#free = this.#allowance.freeAt(moment.now);
    this.#freeSoon = this.#allowance.freeAt(moment.now + NEAR_MS);
    this.#callsAll = usage?.hasLapsed === true;
    this.pageSize = (this.#callsAll ? MAX_PAGE : Math.min(this.#freeSoon, MAX_PAGE)) + PAGE_SURPLUS;
  }

  /** `aheadMs` is how far the engine's clock is ahead of the moment's. */
  decide(page: readonly QueuedRequest[], writes: LimitWrites, aheadMs: number): void {
    const { now } = this.#moment;
    const isPageFull = page.length === this.pageSize;
    const entries = this.#entriesOf(page, writes);
    // Past the page, it is not known whose turn it is.
    const known = isPageFull ? entries.findLastIndex(({ row }) => row) + 1 : entries.length;
    const turns = entries.slice(0, this.#callsAll ? known : Math.min(known, this.#freeSoon));
    const times = turns.flatMap((entry, place) => this.#serve(entry, place < this.#free, writes) ?? []);

    const granted = new Set(this.#granted);
    for (const request of this.outgoing.unwritten) {
      if (granted.has(request) || !request.isPending) continue;
      request.isStored = true;
      writes.queued.push(request.row);
    }
    this.#allowance.grant(granted.size);
    const hasQueue = isPageFull || entries.length > granted.size;
    if (!hasQueue) this.#addSpare(granted.size);
    const { expiries } = this.#allowance;
    const usage = { ...this.#allowance.usage, hasLapsed: this.#hasLapsed && hasQueue };
    if (usage.hasLapsed) times.push(now);
    const isInUse = hasQueue || Object.keys(usage.holders).length > 0;
    if (isPageFull && (known < this.pageSize || granted.size > 0) && this.#free > 0) times.push(now);
    if (hasQueue)
      times.push(...expiries.flatMap((time) => [time, time - NEAR_MS]).filter((time) => time > now));
    // By then nothing counts against it, and its row is deleted.
    if (!isInUse) times.push(...expiries.slice(-1));
    this.dueAt = times.length > 0 ? Math.min(...times) + aheadMs : null;
    writes.keys.push({
      id: this.key.id,
      usage: isInUse || times.length > 0 ? usage : null,
      isInUse,
      dueAt: this.dueAt,
    });
  }

  /** The page and this server's new requests, without those that have not come for their turn or cannot. */
  #entriesOf(page: readonly QueuedRequest[], writes: LimitWrites): Entry[] {
    const { requests } = this.key;
    const isAbsent = (row: QueuedRequest): boolean =>
      !requests.has(nameOfRequest(row)) &&
      (!row.canRun || (row.turnAt ?? Number.POSITIVE_INFINITY) + TURN_MS <= this.#moment.now);
    const absent = new Set(page.filter(isAbsent).map(({ executionId }) => executionId));
    this.#hasLapsed = page.some((row) => row.canRun && absent.has(row.executionId));
    for (const executionId of absent) {
      writes.absent.push({ executionId, limitId: this.key.id });
      writes.woken.push(executionId);
    }
    const entries = new Map<string, Entry>();
    for (const own of this.outgoing.unwritten)
      if (own.isPending) entries.set(nameOfRequest(own.row), { ...own.row, own });
    for (const row of page) {
      const name = nameOfRequest(row);
      if (!absent.has(row.executionId)) entries.set(name, { ...row, row, own: requests.get(name) } as Entry);
    }
    return [...entries.values()].sort(inQueueOrder);
  }

  /** Returns when the request's turn runs out, if a permit is kept for it. */
  #serve({ own, row }: Entry, isFree: boolean, writes: LimitWrites): number | undefined {
    const { now, serverId } = this.#moment;
    if (own) {
      if (!isFree && row && row.turnAt !== null) writes.called.push({ ...row, turnAt: null });
      if (!isFree) return undefined;
      own.makePending();
      this.#granted.push(own);
      if (own.isStored) writes.granted.push(own.row);
      return undefined;
    }
    const turnAt = isFree || this.#callsAll ? (row.turnAt ?? now) : row.turnAt;
    const isNews = !row.isNear || turnAt !== row.turnAt;
    if (isNews) writes.called.push({ ...row, turnAt });
    if (row.owner !== null && row.owner !== serverId) this.concernsPeers ||= isNews;
    // It may have been parked again since it was called.
    else if (isNews || isFree) writes.woken.push(row.executionId);
    return turnAt === null ? undefined : turnAt + TURN_MS;
  }

  #addSpare(granted: number): void {
    const free = this.#allowance.freeAt(this.#moment.now);
    const most = Math.floor(free * SPARE_SHARE) - this.key.spare;
    if (free === 0) return;
    this.#spare = Math.max(0, Math.min(most, this.key.wantedSpare(granted)));
    this.#allowance.grant(this.#spare);
  }

  /** It is on disk. */
  confirm(): void {
    [this.key.windowMs] = this.#allowance.windows;
    this.key.confirm(this.outgoing, this.#granted, this.#spare, this.dueAt);
  }
}
