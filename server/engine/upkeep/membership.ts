import { randomUUID } from "node:crypto";
import { existsSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import {
  advertise,
  listServers,
  registerServer,
  revokeServers,
  type ServerRow,
  type Survey,
} from "../../store/servers.js";
import { publish } from "../catalog/deploy.js";
import type { Core } from "../core.js";
import { updateServerLimits } from "./server-limits.js";

// Containers may share a host name, and then their process ids mean nothing to each other.
const PID_NAMESPACE = "/proc/self/ns/pid";
const HOST = existsSync(PID_NAMESPACE) ? `${hostname()} ${readlinkSync(PID_NAMESPACE)}` : hostname();

function isGone({ host, pid }: ServerRow): boolean {
  if (host !== HOST) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

/** This server's lease, and its part in revoking those of others. */
export class Membership {
  serverId = randomUUID();
  isRegistered = false;
  readonly #core: Core;
  #stopRenewing: (() => void) | undefined;
  #hasRegistered = false;
  #keys: ServerRow["keys"] = null;
  #inContactSince = 0;
  #lastContact = Number.NEGATIVE_INFINITY;

  constructor(core: Core) {
    this.#core = core;
  }

  get #news(): Pick<ServerRow, "revision" | "runs" | "keys"> {
    const { catalog, settings } = this.#core;
    return {
      revision: catalog.revision,
      runs: settings.worker ? [...catalog.runnable] : [],
      keys: this.#keys,
    };
  }

  async register(): Promise<void> {
    const { db, connection, settings, worker } = this.#core;
    const { leaseMs, limits, autoResume } = settings;
    const server = { id: this.serverId, host: HOST, pid: process.pid, leaseMs, limits, autoResume };
    await registerServer(db, { ...server, ...this.#news });
    // Starting a worker without a limit is how one is taken away. Nothing else says that about the others' limits.
    const forget = settings.worker && !settings.isTemporary && !this.#hasRegistered;
    const revision = await updateServerLimits(db, { forget });
    this.isRegistered = this.#hasRegistered = true;
    this.#stopRenewing = connection.keepLease(this.serverId, leaseMs);
    worker.open(this.serverId);
    if (revision !== undefined) await publish(this.#core, revision);
  }

  /** Tells the others what this server knows and can run. */
  advertise(): Promise<void> {
    return advertise(this.#core.db, this.serverId, this.#news);
  }

  shareKeys(keys: ServerRow["keys"]): Promise<void> {
    this.#keys = keys;
    return this.advertise();
  }

  /** The next lease has a new id, so nothing sent under the old one can be applied. */
  lose(): void {
    this.#stopRenewing?.();
    this.isRegistered = false;
    this.serverId = randomUUID();
  }

  /** Gives the lease up, so that nobody waits for it to run out. */
  leave(): Promise<void> {
    return this.revoke([this.serverId], false);
  }

  /** Recovers the work of servers that are plainly dead, without waiting for their leases. */
  async revokePredecessors(): Promise<void> {
    const { db, connection } = this.#core;
    const dead = (await listServers(db)).filter((server) => connection.exclusive || isGone(server));
    await this.revoke(
      dead.map((server) => server.id),
      false,
    );
  }

  contactBroken(): void {
    this.#lastContact = Number.NEGATIVE_INFINITY;
  }

  /** A lease is revoked only after this server has had the database for a whole lease, so an outage aborts nothing. */
  async revokeExpired(peers: Survey["peers"]): Promise<void> {
    const now = performance.now();
    if (now - this.#lastContact > this.#core.settings.leaseMs / 2) this.#inContactSince = now;
    this.#lastContact = now;
    const expired = peers.filter((peer) => peer.expired && now - this.#inContactSince >= peer.leaseMs);
    await this.revoke(
      expired.map((peer) => peer.id),
      true,
    );
  }

  async revoke(ids: readonly string[], onlyExpired: boolean): Promise<void> {
    if (ids.length === 0) return;
    const { db, clock, changes, telemetry, admission } = this.#core;
    const released = await revokeServers(db, { ids, onlyExpired, now: clock.now() });
    for (const { id, aborted } of released) changes.announce(id, aborted);
    changes.announceWork();
    // Until this server has registered, its own limits are not in force.
    if (this.isRegistered) {
      const revision = await updateServerLimits(db, { forget: false });
      if (released.length > 0 || revision !== undefined) void admission.rounds.request();
    }
    const aborted = released.filter((execution) => execution.aborted).length;
    telemetry.ended("ABORTED", aborted);
    if (aborted > 0)
      telemetry.logger.warn(
        { aborted },
        "A server stopped while it was at work, and its executions are aborted",
      );
  }
}
