import { describeRule, type LimitRule } from "../../../sdk/format/shared-limits.js";
import type { LimitUsage } from "../../store/schema.js";

const UNUSED: LimitUsage = { holders: {}, begun: [], heldUntil: 0, olderRules: [] };
// Attempts that are reported within this part of a window are counted together, so a key's row stays small.
const GROUP_SHARE = 1 / 100;
const OLDER_RULE_MS = 60_000;

type Holder = LimitUsage["holders"][string];

/** What a server says of its own permits under one key. */
export interface Report extends Holder {
  /** How many have begun and are no longer open, since its last report. */
  readonly begun: number;
  readonly holdMs: number;
  /** The rules of the nodes that have asked since then. */
  readonly rules: readonly LimitRule[];
}

export interface Moment {
  readonly now: number;
  readonly serverId: string;
  readonly serverIds: readonly string[];
}

/**
 * What one key of a shared limit allows at one moment. A permit is open, and counts in every window, until its server
 * reports that it has begun. So no delay between the grant and the attempt can put too many attempts into one window.
 */
export class Allowance {
  /** The lengths of the windows in force, shortest first. */
  readonly windows: readonly number[];
  readonly #moment: Moment;
  readonly #rules: readonly LimitRule[];
  readonly #holders = new Map<string, Holder>();
  readonly #rest: Omit<LimitUsage, "holders">;

  /** `declared` are the rules that live servers and current workflows have for the limit. All of them apply. */
  constructor(stored: LimitUsage | null, report: Report, declared: readonly LimitRule[], moment: Moment) {
    const { now, serverId, serverIds } = moment;
    const usage = stored ?? UNUSED;
    const olderRules = olderRulesOf(usage, report, declared, now);
    this.#moment = moment;
    this.#rules = [...declared, ...olderRules.map(([rule]) => rule)];
    this.windows = this.#rules.flatMap(({ rate }) => rate?.perMs ?? []).sort((a, b) => a - b);
    let { begun } = report;
    for (const [id, holder] of Object.entries(usage.holders)) {
      if (serverIds.includes(id)) this.#holders.set(id, holder);
      else begun += holder.open;
    }
    this.#holders.set(serverId, { running: report.running, open: report.open });
    const heldUntil = report.holdMs > 0 ? Math.max(usage.heldUntil, now + report.holdMs) : usage.heldUntil;
    this.#rest = { begun: this.#grouped([...usage.begun, [now, now, begun]]), heldUntil, olderRules };
  }

  #grouped(groups: LimitUsage["begun"]): LimitUsage["begun"] {
    const { now } = this.#moment;
    const kept: [number, number, number][] = [];
    for (const [first, reported, count] of groups) {
      // The clock may have been set back.
      const last = Math.min(reported, now);
      const window = this.windows.find((each) => last + each > now);
      if (window === undefined || count === 0) continue;
      const before = kept.at(-1);
      if (before && last - before[0] <= window * GROUP_SHARE)
        kept[kept.length - 1] = [before[0], last, before[2] + count];
      else kept.push([first, last, count]);
    }
    return kept;
  }

  /** How many permits can be given at this time, if nothing else happens until then. */
  freeAt(time: number): number {
    if (time < this.#rest.heldUntil) return 0;
    const total = (field: keyof Holder): number =>
      [...this.#holders.values()].reduce((sum, each) => sum + each[field], 0);
    const begunWithin = (window: number): number =>
      this.#rest.begun.reduce((sum, [, last, count]) => (last + window > time ? sum + count : sum), 0);
    const free = this.#rules.flatMap(({ rate, concurrency }) => [
      ...(rate ? [rate.max - total("open") - begunWithin(rate.perMs)] : []),
      ...(concurrency ? [concurrency - total("running")] : []),
    ]);
    return Math.max(0, Math.min(Number.MAX_SAFE_INTEGER, ...free));
  }

  /** Gives this server so many permits. */
  grant(count: number): void {
    const { running, open } = this.#holders.get(this.#moment.serverId) as Holder;
    this.#holders.set(this.#moment.serverId, { running: running + count, open: open + count });
  }

  /** The times to come at which more may be free, in order. */
  get expiries(): number[] {
    const { begun, heldUntil, olderRules } = this.#rest;
    const times = [
      heldUntil,
      ...olderRules.map(([, until]) => until),
      ...this.windows.flatMap((window) => begun.map(([, last]) => last + window)),
    ];
    return times.filter((time) => time > this.#moment.now && time >= heldUntil).sort((a, b) => a - b);
  }

  get usage(): LimitUsage {
    const holders = [...this.#holders].filter(([, { running, open }]) => running + open > 0);
    return { ...this.#rest, holders: Object.fromEntries(holders) };
  }
}

function olderRulesOf(
  usage: LimitUsage,
  { rules }: Report,
  declared: readonly LimitRule[],
  now: number,
): LimitUsage["olderRules"] {
  const asked = rules.map((rule) => [rule, now + (rule.rate?.perMs ?? 0) + OLDER_RULE_MS] as const);
  const byRule = new Map([...usage.olderRules, ...asked].map((each) => [describeRule(each[0]), each]));
  for (const rule of declared) byRule.delete(describeRule(rule));
  return [...byRule.values()].filter(([, until]) => until > now);
}
