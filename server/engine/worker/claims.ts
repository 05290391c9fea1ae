import type { Claim } from "../../store/claim.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

export interface ClaimDeps extends Pick<Services, "clock" | "wakeups"> {
  readonly catalog: Catalog;
}

/** Decides when a commit also claims executions, and which. */
export class Claims {
  /** Whether executions are queued for room on this server. */
  isBacklogged = false;
  readonly #deps: ClaimDeps;
  readonly #onWanted: () => void;
  /** Parked executions to claim although they are not due. */
  readonly #early = new Set<string>();
  /** For the next parked execution that is due. */
  readonly #alarm: NextAlarm;
  #alarmHasFired = false;
  #isWanted = false;

  /** `onWanted` must see to it that there is a next commit. */
  constructor(deps: ClaimDeps, onWanted: () => void) {
    this.#deps = deps;
    this.#onWanted = onWanted;
    this.#alarm = new NextAlarm(deps.clock, () => {
      this.#alarmHasFired = true;
      this.want();
    });
  }

  want(): void {
    this.#isWanted = true;
    this.#onWanted();
  }

  wantBy(time: number): void {
    this.#alarm.setBy(time);
  }

  wantEarly(id: string, room: number): void {
    if (room <= this.#early.size) return;
    this.#early.add(id);
    this.#onWanted();
  }

  /** The claim for the next commit, of at most `limit` executions. */
  take(limit: number): Claim | undefined {
    if ((!this.#isWanted && this.#early.size === 0) || limit <= 0) return undefined;
    const ids = [...this.#early].slice(0, limit);
    this.#early.clear();
    const others = this.#isWanted ? limit - ids.length : 0;
    if (others > 0) this.#isWanted = false;
    const { catalog, clock } = this.#deps;
    return { ids, limit: others, definitionIds: catalog.claimable, now: clock.now() };
  }

  /** A claim got this many executions, which leaves this much room. */
  got(claim: Claim, count: number, room: number): void {
    if (claim.limit === 0) return;
    const mayBeMore = count >= claim.limit;
    this.isBacklogged = mayBeMore && room <= 0;
    if (mayBeMore) this.want();
    else if (this.#alarmHasFired) {
      // Finding the next timer now, and not at the next regular poll, keeps timers that are close together on time.
      this.#alarmHasFired = false;
      this.#deps.wakeups.emit("pollDue");
    }
  }

  stop(): void {
    this.#alarm.cancel();
  }
}
