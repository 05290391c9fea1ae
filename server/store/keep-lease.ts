import { Worker } from "node:worker_threads";
import { sql } from "drizzle-orm";
import type { Database } from "./database.js";
import type { Primary } from "./find-primary.js";
import { LEASE_THREAD } from "./packaged-files.js";
import { settingStatements } from "./session-settings.js";

const RENEWALS_PER_LEASE = 5;

export interface LeaseThreadData {
  readonly url: string;
  readonly isPooled: boolean;
  /** The statements of one renewal, which are one transaction. */
  readonly renewal: readonly string[];
  readonly everyMs: number;
}

/** The thread sends `null` for each renewal, and this for each error. */
export interface LeaseThreadError {
  readonly message: string;
  readonly code?: string;
}

export interface LeaseToKeep {
  readonly url: string;
  readonly primary: Primary;
  readonly db: Database;
  readonly serverId: string;
  readonly leaseMs: number;
  onError(error: unknown): void;
}

function startThread(
  workerData: LeaseThreadData,
  onRenewed: () => void,
  onError: (error: unknown) => void,
): Worker | undefined {
  try {
    return new Worker(LEASE_THREAD, { eval: true, workerData, execArgv: [] })
      .on("error", onError)
      .on("message", (error: LeaseThreadError | null) =>
        error ? onError(Object.assign(new Error(), error)) : onRenewed(),
      );
  } catch (error) {
    onError(error);
    return undefined;
  }
}

/** Renews a lease from a thread, and through `db` whenever the thread does not, until the returned function is called. */
export function keepLease({ url, primary, db, serverId, leaseMs, onError }: LeaseToKeep): () => void {
  const everyMs = leaseMs / RENEWALS_PER_LEASE;
  // It does not wait for a synchronous standby, or every lease would run out while that is away.
  const renew = `update millrace.servers set renewed_at = clock_timestamp() where id = '${serverId}'
    returning set_config('synchronous_commit', 'local', true)`;
  let renewedAt = performance.now();
  let isRenewing = false;
  const thread = startThread(
    { url, isPooled: primary.isPooled, renewal: [...settingStatements(primary), renew], everyMs },
    () => {
      renewedAt = performance.now();
    },
    onError,
  );
  const pulse = setInterval(async () => {
    thread?.postMessage(null);
    if (isRenewing || performance.now() - renewedAt < 1.5 * everyMs) return;
    isRenewing = true;
    // The poll uses the same connections, and reports an outage.
    await db.execute(sql.raw(renew)).catch(() => {});
    isRenewing = false;
  }, everyMs);
  return () => {
    clearInterval(pulse);
    void thread?.terminate();
  };
}
