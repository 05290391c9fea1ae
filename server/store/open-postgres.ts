import type { OpenDatabase } from "./database.js";
import { drizzleOn } from "./drizzle-client.js";
import { Failover } from "./failover.js";
import { findPrimary } from "./find-primary.js";
import { keepLease } from "./keep-lease.js";

const OPEN_TIMEOUT_SECONDS = 10;

/** The URL without its password or options. */
export function describeUrl(url: string): string {
  return `PostgreSQL at ${url.replace(/^.*@|^\w+:\/\//, "").replace(/\?.*/, "")}`;
}

/** With `onlyReads`, a standby will do. */
export async function openPostgres(url: string, onlyReads = false): Promise<OpenDatabase> {
  if (!/^postgres(ql)?:\/\//.test(url)) throw new Error("its URL must begin with postgres://");
  const primary = await findPrimary(url, { timeoutSeconds: OPEN_TIMEOUT_SECONDS, onlyReads });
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
