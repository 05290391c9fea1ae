import type { Database } from "../../store/database.js";
import type { Clock } from "./clock.js";
import type { FeedSources } from "./feed-sources.js";
import type { Memory } from "./memory.js";
import type { Reads } from "./reads.js";
import type { Settings } from "./settings.js";
import type { Telemetry } from "./telemetry.js";
import type { UserTransactions } from "./user-transactions.js";
import type { Wakeups } from "./wakeups.js";
import type { Watchers } from "./watchers.js";

/** The services that know nothing of any feature. A function names those that it needs with `Pick`. */
export interface Services {
  readonly db: Database;
  readonly settings: Settings;
  readonly clock: Clock;
  /** The time of day, checked against the database's. Unlike `clock`, a test cannot replace it. */
  realTime(): number;
  /** A UUID whose order is that of `realTime`. */
  newId(): string;
  readonly telemetry: Telemetry;
  readonly memory: Memory;
  readonly reads: Reads;
  readonly transactions: UserTransactions;
  readonly wakeups: Wakeups;
  readonly watchers: Watchers;
  readonly feeds: FeedSources;
}
