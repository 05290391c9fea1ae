import type { LimitRule } from "../../../sdk/format/shared-limits.js";
import type { NamedKey, RequestId, RequestRow } from "../../store/permits.js";
import type { Clock } from "../base/clock.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Permit } from "../run/delivery.js";
import type { Report } from "./allowance.js";

// Spare permits are used only this long after the round that saw no hold and no queue. It is in real time.
const SPARE_VALID_MS = 100;
const SPARE_PER_USE = 4;

export const nameOfRequest = ({ executionId, id }: RequestId): string => executionId + id;

type Place = Pick<RequestRow, "priority" | "id">;

export const inQueueOrder = (a: Place, b: Place): number => b.priority - a.priority || (a.id < b.id ? -1 : 1);

/** A delivery's request for a permit. */
export class PermitRequest {
  readonly row: RequestRow;
  /** It may have a row in the queue. */
  isStored: boolean;
  permit: Permit | undefined;
  readonly #onPending: (answer: Promise<void>) => void;
  #resolve: (() => void) | undefined;

  /** Its execution must stay in memory until `answer` resolves. By then it has a permit, or its place in the queue is on disk. */
  constructor(row: RequestRow, isStored: boolean, onPending: (answer: Promise<void>) => void) {
    this.row = row;
    this.isStored = isStored;
    this.#onPending = onPending;
  }

  get isPending(): boolean {
    return this.#resolve !== undefined;
  }

  makePending(): void {
    if (this.#resolve) return;
    this.#onPending(
      new Promise((resolve) => {
        this.#resolve = resolve;
      }),
    );
  }

  answer(): void {
    this.#resolve?.();
    this.#resolve = undefined;
  }
}

export interface KeyOwner {
  readonly clock: Clock;
  /** Has the key take part in the next round. */
  needsRound(key: LocalKey): void;
  /** How long after its beginning an attempt that is still running counts as begun. */
  marginOf(key: LocalKey): number;
}

/** What a server has to tell the database of a key, in one round. */
export interface Outgoing {
  readonly report: Report;
  /** The requests that are new, or whose row may be gone. */
  readonly unwritten: readonly PermitRequest[];
  readonly withdrawn: readonly RequestId[];
}

/** This server's requests and permits under one key of a shared limit. */
export class LocalKey implements NamedKey {
  readonly id: string;
  readonly name: string;
  /** By `nameOfRequest`. */
  readonly requests = new Map<string, PermitRequest>();
  /** The shortest window in force at the last round, if there was any. */
  windowMs: number | undefined;
  /** Permits that no delivery has asked for yet. A limit that is far from reached gives some, which saves a round for each attempt. */
  spare = 0;
  readonly #owner: KeyOwner;
  readonly #alarm: NextAlarm;
  readonly #unwritten = new Set<PermitRequest>();
  readonly #rules = new Set<LimitRule>();
  #withdrawn: RequestId[] = [];
  /** The open permits whose attempts have begun, with the time from which they count as begun. */
  readonly #beginning = new Map<Permit, number>();
  #running = 0;
  #open = 0;
  #begun = 0;
  #heldUntil = 0;
  #spareUntil = 0;
  /** The permits given out since the last tick, and in the one before it. */
  #used = 0;
  #usedBefore = 0;

  constructor(owner: KeyOwner, { id, name }: NamedKey) {
    this.#owner = owner;
    this.id = id;
    this.name = name;
    this.#alarm = new NextAlarm(owner.clock, () => owner.needsRound(this));
  }

  get isUnused(): boolean {
    return this.requests.size + this.#running + this.#open + this.#begun + this.#withdrawn.length === 0;
  }

  /** How many more spare permits it could use, besides so many that it is being granted. */
  wantedSpare(granted: number): number {
    return SPARE_PER_USE * Math.max(this.#used + granted, this.#usedBefore) - this.spare;
  }

  takeSpare(rule: LimitRule): Permit | undefined {
    if (this.spare === 0 || this.requests.size > 0 || performance.now() > this.#spareUntil) return undefined;
    this.spare--;
    this.#rules.add(rule);
    if (this.spare < this.#used) this.#owner.needsRound(this);
    return this.#permit();
  }

  /** Has a request written, or written again. */
  ask(request: PermitRequest, rule: LimitRule): void {
    this.requests.set(nameOfRequest(request.row), request);
    this.#unwritten.add(request);
    this.#rules.add(rule);
    request.makePending();
    this.#owner.needsRound(this);
  }

  /** With `keepsPlace`, its row stays in the queue, and its execution is woken in its turn. */
  withdraw(request: PermitRequest, keepsPlace: boolean): void {
    if (!this.#forget(request)) return;
    if (request.isStored && !keepsPlace) this.#withdrawn.push(request.row);
    this.#owner.needsRound(this);
  }

  #forget(request: PermitRequest): boolean {
    const name = nameOfRequest(request.row);
    this.#unwritten.delete(request);
    request.answer();
    return this.requests.get(name) === request && this.requests.delete(name);
  }

  /** Called at a regular interval while it has spare permits, to report their use or to give them back. */
  tick(): void {
    if (this.#used === 0) this.dropSpare();
    this.#usedBefore = this.#used;
    this.#used = 0;
    this.#owner.needsRound(this);
  }

  dropSpare(): void {
    if (this.spare > 0) this.#giveBack(this.spare);
    this.spare = 0;
  }

  #giveBack(count: number): void {
    this.#running -= count;
    this.#open -= count;
    this.#owner.needsRound(this);
  }

  #permit(): Permit {
    const owner = this.#owner;
    let state: "unused" | "running" | "over" = "unused";
    const permit: Permit = {
      begin: () => {
        state = "running";
        const countsAt = owner.clock.now() + owner.marginOf(this);
        this.#beginning.set(permit, countsAt);
        if (this.spare === 0) this.#alarm.setBy(countsAt);
      },
      end: (holdMs) => {
        if (state === "unused") this.#giveBack(1);
        else if (state === "running") this.#ended(permit, holdMs);
        state = "over";
      },
    };
    this.#used++;
    return permit;
  }

  #ended(permit: Permit, holdMs: number): void {
    this.#running--;
    this.#countAsBegun(permit);
    if (holdMs > 0) {
      this.#heldUntil = Math.max(this.#heldUntil, this.#owner.clock.now() + holdMs);
      this.dropSpare();
    }
    if (this.spare === 0) this.#owner.needsRound(this);
  }

  #countAsBegun(permit: Permit): void {
    if (!this.#beginning.delete(permit)) return;
    this.#open--;
    this.#begun++;
  }

  /** Takes what a round is to write. If that round fails, `putBack` must be given the same. */
  takeOutgoing(): Outgoing {
    const now = this.#owner.clock.now();
    for (const [permit, countsAt] of this.#beginning) if (countsAt <= now) this.#countAsBegun(permit);
    const counts = { running: this.#running, open: this.#open, begun: this.#begun };
    const report = { ...counts, holdMs: this.#heldUntil - now, rules: [...this.#rules] };
    const outgoing = { report, unwritten: [...this.#unwritten], withdrawn: this.#withdrawn };
    this.#begun = 0;
    this.#rules.clear();
    this.#unwritten.clear();
    this.#withdrawn = [];
    return outgoing;
  }

  /** The round may have been written all the same. Its attempts then count twice, which exceeds no limit. */
  putBack({ report, withdrawn }: Outgoing): void {
    this.#begun += report.begun;
    for (const rule of report.rules) this.#rules.add(rule);
    this.#withdrawn = [...withdrawn, ...this.#withdrawn];
    for (const request of this.requests.values()) if (request.isPending) this.#unwritten.add(request);
  }

  /** The round is on disk. `spare` is undefined if the key is held or has a queue, and `dueAt` is when it may next change. */
  confirm(
    { unwritten }: Outgoing,
    granted: readonly PermitRequest[],
    spare: number | undefined,
    dueAt: number | null,
  ): void {
    const now = this.#owner.clock.now();
    const added = granted.length + (spare ?? 0);
    this.#running += added;
    this.#open += added;
    this.spare += spare ?? 0;
    this.#spareUntil = performance.now() + SPARE_VALID_MS;
    // An attempt may have asked for a hold during the round.
    const isHeld = this.#heldUntil > now;
    if (spare === undefined || isHeld) this.dropSpare();
    for (const request of granted) {
      if (!isHeld && this.#forget(request)) {
        request.permit = this.#permit();
        continue;
      }
      this.#giveBack(1);
      if (this.requests.get(nameOfRequest(request.row)) === request) this.#unwritten.add(request);
    }
    for (const request of unwritten) if (!this.#unwritten.has(request)) request.answer();
    // Those that came during the round would otherwise wait for the next, with permits lying unused.
    for (const request of [...this.#unwritten].sort((a, b) => inQueueOrder(a.row, b.row))) {
      if (this.spare === 0 || request.isStored) break;
      this.spare--;
      this.#forget(request);
      request.permit = this.#permit();
    }
    this.#alarm.cancel();
    if (dueAt !== null && this.requests.size > 0) this.#alarm.setBy(dueAt);
    if (this.spare === 0) for (const countsAt of this.#beginning.values()) this.#alarm.setBy(countsAt);
  }

  stop(): void {
    this.#alarm.cancel();
  }
}
