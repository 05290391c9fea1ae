import type { OpenDatabase } from "./database.js";
import { mayBeTlsFault } from "./database-error.js";
import { describeUrl, driverUrls } from "./driver-url.js";
import { drizzleOn } from "./drizzle-client.js";
import { Failover } from "./failover.js";
import { findPrimary, type Primary } from "./find-primary.js";
import { keepLease } from "./keep-lease.js";

const OPEN_TIMEOUT_SECONDS = 10;

/** If none of the URLs works, it throws the first error that is not about TLS, or else the first error. */
async function connect([url = "", ...others]: string[], onlyReads: boolean): Promise<[string, Primary]> {
  try {
    return [url, await findPrimary(url, { timeoutSeconds: OPEN_TIMEOUT_SECONDS, onlyReads })];
  } catch (error) {
    if (others.length === 0 || !mayBeTlsFault(error)) throw error;
    return connect(others, onlyReads).catch((next) => Promise.reject(mayBeTlsFault(next) ? error : next));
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
