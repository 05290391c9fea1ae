import { uptime } from "node:os";
import type { Logger } from "../../nodes/behaviour.js";

/** Clocks that are this close count as agreeing. */
export const CLOCK_TOLERANCE_MS = 1000;

/** How long the machine has been suspended since it started. `performance.now` leaves that time out. */
const suspendedMs = (): number => uptime() * 1000 - performance.now();

/**
 * This machine's time while that agrees with the database's, and otherwise the database's. So a server whose clock
 * is wrong, or jumps, neither ends a wait early nor stores a wrong time for other servers to act on.
 */
export class CheckedTime {
  readonly #logger: Logger;
  /** What to add to `performance.now()` to get the database's time, and this machine's. */
  #databaseOffset = Date.now() - performance.now();
  #machineOffset = this.#databaseOffset;
  #suspendedMs = suspendedMs();
  #hasWarned = false;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  readonly now = (): number => {
    const machine = Date.now();
    const elapsed = performance.now();
    if (Math.abs(machine - elapsed - this.#machineOffset) > CLOCK_TOLERANCE_MS) {
      this.#machineOffset = machine - elapsed;
      this.#countSuspension();
    }
    const database = elapsed + this.#databaseOffset;
    return Math.abs(machine - database) <= CLOCK_TOLERANCE_MS ? machine : Math.round(database);
  };

  /** If the machine's clock has jumped because the machine was suspended, the database's has moved on as well. */
  #countSuspension(): void {
    const before = this.#suspendedMs;
    this.#suspendedMs = suspendedMs();
    if (this.#suspendedMs - before > CLOCK_TOLERANCE_MS) this.#databaseOffset += this.#suspendedMs - before;
  }

  /** The database's clock showed `time` at some moment since `askedAt`, which is a `performance.now()`. */
  compare(time: number, askedAt: number): void {
    this.now();
    const answeredAt = performance.now();
    this.#databaseOffset = Math.min(Math.max(this.#databaseOffset, time - answeredAt), time - askedAt);
    const aheadMs = Math.round(Date.now() - answeredAt - this.#databaseOffset);
    const isWrong = Math.abs(aheadMs) > CLOCK_TOLERANCE_MS;
    if (isWrong === this.#hasWarned) return;
    this.#hasWarned = isWrong;
    const difference = `${Math.round(Math.abs(aheadMs) / 1000)} s ${aheadMs > 0 ? "ahead of" : "behind"}`;
    if (isWrong)
      this.#logger.warn(
        { aheadMs },
        `This server's clock is ${difference} the database's. It uses the database's time until they agree`,
      );
    else this.#logger.info({}, "This server's clock agrees with the database's again");
  }
}
