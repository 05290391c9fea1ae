import type { Act } from "./faults.js";
import type { LoadSize } from "./load.js";
import { LEASE_MS } from "./stage.js";

export interface Script extends LoadSize {
  /** The fewest successful resumes. */
  resumes: number;
  blockMs: number;
  /** Whether an old server that another fault stops during a deploy comes back old. Otherwise that replaces it. */
  restartsOldServers: boolean;
  /** The second act, where anything goes. */
  storm: Act;
  /** Played beside the storm. */
  deploys: Act;
}

/** The first act: faults that must abort nothing. */
export const HARMLESS: Act = {
  ms: 0,
  faults: {
    SIGTERM: 1,
    "deploy or rollback by SIGTERM": 1,
    "PostgreSQL crash": 1,
    "outage past the lease, refusing": 1,
    "outage past the lease, silent": 1,
    "lost answer to a group commit": 1,
    "blocked event loop": 1,
    "clock an hour off": 1,
  },
};

export const SHORT: Script = {
  executions: 300,
  perSecond: 10,
  maxCallers: 50,
  slowSeconds: 2,
  resumes: 1,
  blockMs: LEASE_MS * 2.5,
  // Starting servers is what takes the time.
  restartsOldServers: false,
  storm: {
    ms: 10_000,
    faults: {
      "kill -9": 1,
      "SIGSTOP past the lease": 1,
      switchover: 1,
      "failover after a crash": 1,
      "full disk": 1,
      "lost answer to a group commit": 2,
      "lost answer to a transaction": 1,
      "lost answer to a signal": 1,
      "every notification dropped": 1,
      "step that kills its process": 1,
    },
  },
  deploys: { ms: 0, faults: { "deploy or rollback by kill -9": 1 } },
};

const LONG_STORM: Act["faults"] = {
  "kill -9": 45,
  SIGTERM: 10,
  "SIGSTOP past the lease": 18,
  "PostgreSQL crash": 8,
  switchover: 5,
  "failover after a crash": 5,
  "full disk": 6,
  "outage past the lease, refusing": 7,
  "outage past the lease, silent": 7,
  "lost answer to a group commit": 40,
  "lost answer to a transaction": 20,
  "lost answer to a signal": 20,
  "every notification dropped": 15,
  "blocked event loop": 3,
  "clock an hour off": 12,
  "step that kills its process": 3,
};

const LONG_DEPLOYS: Act["faults"] = {
  "deploy or rollback by SIGTERM": 5,
  "deploy or rollback by kill -9": 6,
};

/** At `share` 1, a storm of 200 faults, 11 deploys and rollbacks beside it, and at least 20,000 executions. */
export function longScript(share: number): Script {
  const actOf = (all: Act["faults"]): Act => {
    const faults = Object.entries(all).map(([name, count]) => [name, Math.ceil(count * share)]);
    return { ms: 480_000 * share, faults: Object.fromEntries(faults) };
  };
  return {
    executions: 20_000 * share,
    perSecond: 45,
    maxCallers: 400,
    slowSeconds: 10,
    resumes: 3000 * share,
    blockMs: 30_000,
    restartsOldServers: true,
    storm: actOf(LONG_STORM),
    deploys: actOf(LONG_DEPLOYS),
  };
}
