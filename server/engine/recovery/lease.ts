import { randomUUID } from "node:crypto";
import type { OpenDatabase } from "../../store/database.js";
import { transaction } from "../../store/database.js";
import { countChange } from "../../store/definitions.js";
import type { Peer } from "../../store/poll.js";
import { lockQueue } from "../../store/queue.js";
import {
  hasExited,
  listServers,
  registerServer,
  revokeServers,
  type ServerRow,
  THIS_HOST,
  updateServer,
} from "../../store/servers.js";
import type { Services } from "../base/services.js";
import { updateCurrentVersions } from "../catalog/current-version.js";
import { type PublishDeps, publish } from "../catalog/publish.js";
import type { Worker } from "../worker/worker.js";
import { updateServerLimits } from "./server-limits.js";

interface Deps extends Pick<Services, "clock" | "settings" | "telemetry">, PublishDeps {
  readonly connection: OpenDatabase;
  readonly worker: Pick<Worker, "open">;
}

/** This server's lease, and its part in revoking those of others. */
export class Lease {
  serverId = randomUUID();
  isRegistered = false;
  readonly #deps: Deps;
  #stopRenewing: (() => void) | undefined;
  #hasRegistered = false;
  /** A lost lease is still stored if the database lost its last commits in a failover. */
  #lostIds: string[] = [];
  #keys: ServerRow["keys"] = null;
  #inContactSince = 0;
  #lastContact = Number.NEGATIVE_INFINITY;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  /** The thread also ends the transactions of frozen servers, so it must run before this server waits for any lock. */
  startThread(): void {
    const { connection, settings, telemetry } = this.#deps;
    this.#stopRenewing ??= connection.keepLease(this.serverId, settings.leaseMs, (error) =>
      telemetry.leaseNotRenewed(error),
    );
  }

  register(): Promise<void> {
    return this.#deps.catalog.exclusively(() => this.#register());
  }

  async #register(): Promise<void> {
    const { db, clock, settings, catalog, worker, wakeups } = this.#deps;
    const { leaseMs, limits, autoResume, role } = settings;
    const server = {
      id: this.serverId,
      host: THIS_HOST,
      pid: process.pid,
      leaseMs,
      limits,
      autoResume,
      role,
    };
    this.startThread();
    await this.revoke(this.#lostIds, false);
    this.#lostIds = [];
    await transaction(db, async (tx) => {
      const changeCount = await countChange(tx);
      const definitionIds = catalog.own.ids;
      await registerServer(tx, { ...server, definitionIds, seenChangeCount: changeCount, keys: this.#keys });
      const source = this.#hasRegistered ? undefined : role;
      await updateCurrentVersions(tx, { changeCount, now: clock.now(), definitionIds, source });
    });
    // A limit from a server's options is lifted only by starting a worker without it.
    const forget = role === "worker" && !this.#hasRegistered;
    const changeCount = await updateServerLimits(db, { forget });

    this.isRegistered = this.#hasRegistered = true;
    worker.open(this.serverId);
    await catalog.refresh();
    wakeups.emit("catalogChanged");
    if (changeCount !== undefined) await publish(this.#deps, changeCount);
  }

  /** Tells the others what this server has read, and which keys it accepts. */
  updateState(): Promise<void> {
    const { db, catalog } = this.#deps;
    return updateServer(db, this.serverId, { seenChangeCount: catalog.changeCount, keys: this.#keys });
  }

  shareKeys(keys: ServerRow["keys"]): Promise<void> {
    this.#keys = keys;
    return this.updateState();
  }

  /** The next lease has a new id, so nothing sent under the old one can be applied. */
  lose(): void {
    this.#stopRenewing?.();
    this.#stopRenewing = undefined;
    this.isRegistered = false;
    this.#lostIds.push(this.serverId);
    this.serverId = randomUUID();
  }

  /** Revokes this server's own lease, so that no other server has to wait for it to expire. */
  leave(): Promise<void> {
    return this.revoke([...this.#lostIds, this.serverId], false);
  }

  /** Revokes the leases of servers whose process is known to have exited, without waiting for them to expire. */
  async revokePredecessors(): Promise<void> {
    const { db, connection } = this.#deps;
    const dead = (await listServers(db)).filter((server) => connection.exclusive || hasExited(server));
    await this.revoke(
      dead.map((server) => server.id),
      false,
    );
  }

  contactBroken(): void {
    this.#lastContact = Number.NEGATIVE_INFINITY;
  }

  /** Waits until this server has reached the database for a whole `leaseMs`, so that an outage aborts nothing. */
  async revokeExpired(peers: readonly Peer[]): Promise<void> {
    const now = performance.now();
    if (now - this.#lastContact > this.#deps.settings.leaseMs / 2) this.#inContactSince = now;
    this.#lastContact = now;
    const expired = peers.filter((peer) => peer.expired && now - this.#inContactSince >= peer.leaseMs);
    await this.revoke(
      expired.map((peer) => peer.id),
      true,
    );
  }

  async revoke(ids: readonly string[], onlyExpired: boolean): Promise<void> {
    if (ids.length === 0) return;
    const { db, clock, telemetry, wakeups } = this.#deps;
    const released = await transaction(db, async (tx) => {
      await lockQueue(tx);
      const now = clock.now();
      const { revoked, released } = await revokeServers(tx, { ids, onlyExpired, now });
      if (revoked.length === 0) return undefined;
      const definitionIds = revoked.flatMap((server) => server.definitionIds);
      await updateCurrentVersions(tx, { changeCount: await countChange(tx), now, definitionIds });
      return released;
    });
    // Another server got there first, or the lease was renewed.
    if (!released) return;
    wakeups.emit("catalogChanged");
    for (const { id, aborted } of released) wakeups.emit("changed", id, aborted);
    wakeups.emit("claimable");
    // Until this server has registered, its own limits are not in force.
    if (this.isRegistered) {
      const changeCount = await updateServerLimits(db, { forget: false });
      if (released.length > 0 || changeCount !== undefined) wakeups.emit("slotsChanged");
      if (released.some(({ aborted }) => aborted)) wakeups.emit("aborted");
    }
    const aborted = released.filter((execution) => execution.aborted);
    for (const execution of aborted) telemetry.runEnded(execution, "ABORTED", undefined);
    if (aborted.length > 0)
      telemetry.logger.warn(
        { aborted: aborted.length },
        "A server stopped while it was at work, and its executions are aborted",
      );
  }
}
