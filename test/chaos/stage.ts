import { setMaxListeners } from "node:events";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "millrace/client";
import { createFolder } from "../support/cli.js";
import { IS_LONG } from "../support/mode.js";
import { startReplicatedCluster } from "../support/replicated-cluster.js";
import { diceOf } from "./dice.js";
import { startFleet } from "./fleet.js";
import { startProxy } from "./proxy.js";

// The short run shares its cores with other tests, so a server may need longer to renew its lease after an outage.
export const LEASE_MS = IS_LONG ? 3000 : 5000;
export const SERVERS = 3;
export const POISON_LIVES = 5;
// Many times what any recovery needs, even on a busy machine.
const STUCK_MS = 120_000;
const DISK_BYTES = 2 ** 31;

export type Stage = Awaited<ReturnType<typeof setStage>>;

/** A private PostgreSQL with a synchronous standby, a proxy before it, servers behind that, and a client that never gives up. */
export async function setStage(seed: string) {
  const cluster = await startReplicatedCluster({ max_wal_size: "512MB" }, DISK_BYTES);
  const proxy = await startProxy(() => cluster.primary().port);
  const ledger = path.join(createFolder(), "ledger");
  const databaseUrl = Object.assign(new URL(cluster.primaryUrl()), { port: proxy.port }).href;
  const fleet = startFleet({
    size: SERVERS,
    flags: [
      "--database-url",
      databaseUrl,
      "--auto-resume",
      "--lease",
      `${LEASE_MS}ms`,
      "--park-after",
      "200ms",
    ],
    ledger,
    // Not through the proxy, whose lost answers are meant for the engine's own statements.
    userDatabaseUrl: cluster.oneAddressUrl(),
    dice: diceOf(`${seed} balancer`),
  });
  const curtain = new AbortController();
  setMaxListeners(0, curtain.signal);
  const client = createClient({
    url: "http://127.0.0.1/graphql",
    retryForMs: STUCK_MS,
    fetch: fleet.fetch,
  });

  return {
    cluster,
    /** Through the proxy. */
    databaseUrl,
    proxy,
    fleet,
    ledger,
    client,
    /** Fires when the run is over, however it went. */
    signal: curtain.signal,
    dice: (part: string) => diceOf(`${seed} ${part}`),

    async pause(ms: number) {
      await sleep(Math.max(0, ms));
      curtain.signal.throwIfAborted();
    },

    /** Waits for `look` to give something. One that throws, as in an outage, has given nothing. */
    async until<Found>(what: string, look: () => Found | Promise<Found>, everyMs = 100) {
      const deadline = Date.now() + STUCK_MS;
      let cause: unknown;
      while (Date.now() < deadline) {
        try {
          const found = await look();
          if (found) return found as Exclude<Found, false | undefined>;
        } catch (error) {
          cause = error;
        }
        await sleep(everyMs);
        curtain.signal.throwIfAborted();
      }
      throw new Error(`Gave up waiting for ${what}.\n${fleet.complaints.join("\n")}`, { cause });
    },

    async strike() {
      curtain.abort();
      await fleet.stop();
      proxy.close();
      await cluster.remove();
    },
  };
}
