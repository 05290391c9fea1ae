import type { OpenDatabase } from "./database.js";
import { mayBeTlsFault } from "./database-error.js";
import { driverUrls } from "./driver-url.js";
import { drizzleOn } from "./drizzle-client.js";
import { Failover } from "./failover.js";
import { findPrimary, type Primary } from "./find-primary.js";
import { keepLease } from "./keep-lease.js";

const OPEN_TIMEOUT_SECONDS = 10;

/** The URL without its password or options. */
export function describeUrl(url: string): string {
  return `PostgreSQL at ${url.replace(/^.*@|^\w+:\/\//, "").replace(/\?.*/, "")}`;
}

/** If none of the URLs works, the first one's error is thrown. */
async function connect([url = "", ...others]: string[], onlyReads: boolean): Promise<[string, Primary]> {
  try {
    return [url, await findPrimary(url, { timeoutSeconds: OPEN_TIMEOUT_SECONDS, onlyReads })];
  } catch (error) {
    if (others.length === 0 || !mayBeTlsFault(error)) throw error;
    return connect(others, onlyReads).catch(() => Promise.reject(error));
  }
}

/** With `onlyReads`, a standby will do. */
export async function openPostgres(given: string, onlyReads = false): Promise<OpenDatabase> {
  const [url, primary] = await connect(driverUrls(given), onlyReads);
  const failover = new Failover(url, primary, onlyReads);
  const db = drizzleOn(failover, "pool");
  return {
    db,
    commitDb: drizzleOn(failover, "committer"),
    description: describeUrl(url),
    exclusive: false,
    keepLease: (serverId, leaseMs, onError) => keepLease({ url, primary, db, serverId, leaseMs, onError }),
    listen: (receive) => failover.listen(receive),
    close: () => failover.close(),
  };
}
