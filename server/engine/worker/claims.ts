import { type Claim, type Claimed, type ClaimScope, fullClaimSize } from "../../store/claim.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

export interface ClaimDeps extends Pick<Services, "clock" | "memory" | "wakeups"> {
  readonly catalog: Catalog;
}

export function claimScope({ catalog, memory }: Pick<ClaimDeps, "catalog" | "memory">): ClaimScope {
  return { definitionIds: catalog.claimable, fitsBytes: memory.fitsBytes };
}

/** Decides when a commit also claims executions, and which. */
export class Claims {
  /** Whether executions are queued for room on this server. */
  #isBacklogged = false;
  /** Whether large executions may have been passed over for lack of memory. */
  #awaitsMemory = false;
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

  /** Whether a new execution of this size must take its place behind others that are queued for room or memory. */
  mustQueue(bytes: number): boolean {
    const { smallBytes, fitsBytes } = this.#deps.memory;
    return this.#isBacklogged || bytes > (this.#awaitsMemory ? smallBytes : fitsBytes);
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
    const { clock, memory } = this.#deps;
    if (memory.isFull) this.#awaitsMemory = true;
    else if (this.#awaitsMemory) this.#isWanted = true;
    if ((!this.#isWanted && this.#early.size === 0) || limit <= 0) return undefined;
    const ids = [...this.#early].slice(0, limit);
    this.#early.clear();
    const others = this.#isWanted ? limit - ids.length : 0;
    if (others > 0) {
      this.#isWanted = false;
      this.#awaitsMemory = memory.isFull;
    }
    const sizes = { freeBytes: memory.limit - memory.used, smallBytes: memory.smallBytes };
    return { ...claimScope(this.#deps), ...sizes, ids, limit: others, now: clock.now() };
  }

  /** A claim got these executions, which leaves this much room. */
  got(claim: Claim, claimed: readonly Claimed[], room: number): void {
    if (claim.limit === 0) return;
    const filledMemory =
      claim.freeBytes > 0 && claimed.reduce((sum, [, bytes]) => sum + bytes, 0) >= claim.freeBytes;
    const mayBeMore = filledMemory || claimed.length >= fullClaimSize(claim.limit);
    this.#isBacklogged = mayBeMore && room <= 0;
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
