import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { transaction } from "../../store/database.js";
import { digest } from "../../store/digest.js";
import {
  deleteRequests,
  type LimitWrites,
  listDueLimitKeys,
  lockLimitKeys,
  makeLimitKeysDue,
  type NamedKey,
  type QueuedRequest,
  readPresent,
  readQueues,
  writeLimits,
} from "../../store/permits.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import type { Clock } from "../base/clock.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { KeyRound } from "./key-round.js";
import { type KeyOwner, LocalKey } from "./local-key.js";

const KEYS_PER_ROUND = 250;
const RETRY_MS = 250;
const TICK_MS = 25;
const CACHED_IDS = 10_000;

// A request reaches the other side some time after its attempt has begun. So an attempt counts from its end, or from
// this part of the window after its beginning. The first ones in a while may have to load code and connect, and get longer.
const MARGIN_SHARE = 0.04;
const FIRST_MARGIN_SHARE = 0.25;
const FIRST_MARGIN_MS = 250;
const IDLE_MS = 4000;

interface Deps extends Pick<Services, "db" | "clock" | "settings" | "telemetry" | "wakeups"> {
  readonly catalog: Catalog;
  /** Windows are then measured on that one clock, whatever the servers' own say. */
  readonly usesDatabaseTime: boolean;
  serverId(): string;
}

/** Gets this server's permits from the shared limits, in rounds that each lock the keys that have something new. */
export class Limiter implements KeyOwner {
  readonly job: BackgroundJob;
  readonly clock: Clock;
  readonly #deps: Deps;
  readonly #keys = new Map<string, LocalKey>();
  readonly #ids = new LRUCache<string, string>({ max: CACHED_IDS });
  readonly #changed = new Set<LocalKey>();
  readonly #withSpare = new Set<LocalKey>();
  /** By name: when attempts last began on this server, and since when they have without a long pause. */
  readonly #activity = new Map<string, { since: number; last: number }>();
  /** For the keys that are due in the database, whose queues may have no request of this server's. */
  readonly #alarm: NextAlarm;
  #ticker: NodeJS.Timeout | undefined;
  #areAnyDue = false;
  #mayHaveChanged = false;
  #isStopped = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.clock = deps.clock;
    this.job = backgroundJob(deps.telemetry, () => this.#run());
    this.#alarm = new NextAlarm(deps.clock, () => {
      this.#areAnyDue = true;
      void this.job.request();
    });
  }

  /** Whether it has spare permits to give back. */
  get isBusy(): boolean {
    return this.#ticker !== undefined;
  }

  /** The caller must use it in this turn, since one that is unused may be forgotten. */
  keyFor(name: string, key: string): LocalKey {
    const both = `${name.length} ${name}${key}`;
    let id = this.#ids.get(both);
    if (id === undefined) {
      id = digest([name, key]);
      this.#ids.set(both, id);
    }
    return this.#local({ id, name });
  }

  #local(named: NamedKey): LocalKey {
    const key = this.#keys.get(named.id) ?? new LocalKey(this, named);
    this.#keys.set(key.id, key);
    return key;
  }

  needsRound(key: LocalKey): void {
    this.#changed.add(key);
    void this.job.request();
  }

  marginOf({ name, windowMs }: LocalKey): number {
    if (windowMs === undefined) return Number.POSITIVE_INFINITY;
    const now = this.clock.now();
    const activity = this.#activity.get(name) ?? { since: now, last: now };
    if (now - activity.last > windowMs + IDLE_MS) activity.since = now;
    activity.last = now;
    this.#activity.set(name, activity);
    const firstMargin = Math.min(windowMs * FIRST_MARGIN_SHARE, FIRST_MARGIN_MS);
    return Math.max(windowMs * MARGIN_SHARE, activity.since + firstMargin - now);
  }

  /** A key is due at this time, if any. */
  expect(dueAt: number | null): void {
    if (dueAt !== null && !this.#isStopped && this.#deps.settings.role !== "api") this.#alarm.setBy(dueAt);
  }

  /** Another server has found that the turn of a request under these keys has come, or is near. */
  check(ids: readonly string[]): void {
    for (const key of ids.flatMap((id) => this.#keys.get(id) ?? [])) this.needsRound(key);
  }

  /** Servers or their workflows have changed, so permits may be free and rules may differ. */
  serversChanged(): void {
    this.#mayHaveChanged = this.#deps.catalog.stored.hasEverHadLimits;
    if (this.#mayHaveChanged) void this.job.request();
  }

  /** Reports the permits that it has used, and gives back the others. */
  async close(): Promise<void> {
    this.stop();
    for (const key of this.#withSpare) key.dropSpare();
    if (this.#changed.size > 0) await this.job.request();
  }

  stop(): void {
    this.#isStopped = true;
    this.#alarm.cancel();
    clearTimeout(this.#ticker);
    for (const key of this.#keys.values()) key.stop();
  }

  async #run(): Promise<void> {
    try {
      await this.#addDue();
      const keys: LocalKey[] = [];
      for (const key of this.#changed) if (keys.push(key) === KEYS_PER_ROUND) break;
      if (keys.length > 0 && !(await this.#round(keys))) {
        // The poll finds that the lease is gone, and registers the server again.
        this.#deps.wakeups.emit("pollDue");
        if (!this.#isStopped) await sleep(RETRY_MS);
      }
    } catch (error) {
      this.#deps.telemetry.backgroundError(error);
      if (!this.#isStopped) await sleep(RETRY_MS);
    }
    const isLeft = this.#changed.size > 0 || this.#areAnyDue || this.#mayHaveChanged;
    if (isLeft && !this.#isStopped) void this.job.request();
  }

  async #addDue(): Promise<void> {
    const { db, clock, wakeups } = this.#deps;
    if (this.#mayHaveChanged) {
      const { changeCount } = this.#deps.catalog;
      await makeLimitKeysDue(db, clock.now());
      this.#mayHaveChanged = changeCount !== this.#deps.catalog.changeCount;
      wakeups.emit("pollDue");
    }
    if (!this.#areAnyDue) return;
    const due = await listDueLimitKeys(db, clock.now(), KEYS_PER_ROUND);
    for (const named of due) this.#changed.add(this.#local(named));
    this.#areAnyDue = due.length > 0;
    // The poll finds the next time.
    if (!this.#areAnyDue) wakeups.emit("pollDue");
  }

  /** Returns false, and changes nothing, if this server has no lease. */
  async #round(keys: readonly LocalKey[]): Promise<boolean> {
    const { db, clock, catalog, wakeups, usesDatabaseTime } = this.#deps;
    const serverId = this.#deps.serverId();
    const rounds: KeyRound[] = [];
    const writes: LimitWrites = { keys: [], queued: [], granted: [], called: [], absent: [], woken: [] };
    try {
      await transaction(db, async (tx) => {
        const usages = await lockLimitKeys(tx, serverId, keys);
        if (usages.size === 0) return;
        const { time, serverIds } = await readPresent(tx);
        const engineNow = clock.now();
        const moment = { now: usesDatabaseTime ? time : engineNow, serverId, serverIds };
        for (const key of keys) {
          this.#changed.delete(key);
          rounds.push(
            new KeyRound(key, usages.get(key.id) ?? null, catalog.stored.limitRules(key.name), moment),
          );
        }
        await deleteRequests(
          tx,
          rounds.flatMap(({ outgoing }) => outgoing.withdrawn),
        );
        const wanted = rounds.map(({ key, pageSize }) => ({ id: key.id, count: pageSize }));
        const pages = new Map(keys.map(({ id }): [string, QueuedRequest[]] => [id, []]));
        for (const row of await readQueues(tx, wanted)) pages.get(row.limitId)?.push(row);
        for (const round of rounds)
          round.decide(pages.get(round.key.id) ?? [], writes, engineNow - moment.now);
        await writeLimits(tx, writes);
      });
    } catch (error) {
      for (const { key, outgoing } of rounds) {
        key.putBack(outgoing);
        this.#changed.add(key);
      }
      throw error;
    }
    if (rounds.length === 0) return false;
    for (const round of rounds) this.#confirm(round);
    wakeups.emit("inboxGrew", [...new Set(writes.woken)]);
    const called = rounds.filter(({ concernsPeers }) => concernsPeers).map(({ key }) => key.id);
    if (called.length > 0) wakeups.emit("permitsNear", called);
    return true;
  }

  #confirm(round: KeyRound): void {
    const { key, dueAt } = round;
    round.confirm();
    this.expect(dueAt);
    if (key.spare > 0) this.#withSpare.add(key);
    if (key.spare > 0 && !this.#isStopped) this.#ticker ??= setTimeout(() => this.#tick(), TICK_MS);
    if (key.isUnused && !this.#changed.has(key)) this.#keys.delete(key.id);
    if (this.#isStopped) key.stop();
  }

  #tick(): void {
    this.#ticker = undefined;
    for (const key of this.#withSpare) if (this.#keys.get(key.id) === key) key.tick();
    this.#withSpare.clear();
  }
}
