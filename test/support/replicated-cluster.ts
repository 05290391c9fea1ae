import { appendFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startAddress } from "./network-address.js";
import { type ClusterSettings, emptyCluster, query, startCluster } from "./postgres-cluster.js";

// Long enough for a client that keeps reconnecting to reach the former primary while it is a standby.
const BOTH_STANDBYS_MS = 400;

type Cluster = Awaited<ReturnType<typeof emptyCluster>>;

const nodeOf = async (cluster: Cluster) => ({ ...cluster, address: await startAddress(cluster.port) });
const start = (node: Cluster) => node.run("pg_ctl", ...node.startArgs);
const stop = (node: Cluster, mode: "fast" | "immediate") => node.run("pg_ctl", "-w", "-m", mode, "stop");

async function until(node: Cluster, condition: string) {
  const deadline = performance.now() + 60_000;
  while (!(await query(node.url, `select ${condition} as holds`))[0]?.holds) {
    if (performance.now() > deadline) throw new Error(`It never came true that ${condition}.`);
    await sleep(20);
  }
}

async function waitForStandbys(node: Cluster, names: "*" | "") {
  await query(node.url, `alter system set synchronous_standby_names = '${names}'`);
  await query(node.url, "select pg_reload_conf()");
}

/** A primary and a streaming standby. They change roles with each switchover or failover, any number of times. */
export async function startReplicatedCluster(settings: ClusterSettings = {}, diskBytes?: number) {
  const all = { wal_retrieve_retry_interval: "100ms", wal_keep_size: "256MB", ...settings };
  let primary = await nodeOf(await startCluster(all, diskBytes));
  let standby = await nodeOf(await emptyCluster(all, diskBytes));
  const nodes = [primary, standby];
  const address = await startAddress(primary.address.port);
  let isSynchronous = true;

  async function follow(node: Cluster, leader: Cluster) {
    writeFileSync(path.join(node.data, "standby.signal"), "");
    appendFileSync(path.join(node.data, "postgresql.auto.conf"), `primary_conninfo = '${leader.url}'\n`);
    await start(node);
  }

  /** Returns once the primary waits for the standby, or no longer does. */
  async function setSynchronous(wanted: boolean) {
    isSynchronous = wanted;
    await waitForStandbys(primary, wanted ? "*" : "");
    const state = `state = 'streaming' and sync_state = '${wanted ? "sync" : "async"}'`;
    await until(primary, `exists (select from pg_stat_replication where ${state})`);
  }

  /** Copies the primary anew, as is needed after `failOver`. */
  async function replaceStandby() {
    await rm(standby.data, { recursive: true, force: true });
    await standby.run("pg_basebackup", "-d", primary.url, "--checkpoint=fast", "--no-sync", "--no-manifest");
    await follow(standby, primary);
    standby.address.pointTo(standby.port);
    await setSynchronous(isSynchronous);
  }

  async function promote() {
    await waitForStandbys(standby, "");
    await standby.run("pg_ctl", "-w", "promote");
    [primary, standby] = [standby, primary];
    address.pointTo(primary.address.port);
  }

  async function remove() {
    for (const each of [address, ...nodes.map((node) => node.address)]) each.close();
    await Promise.all(nodes.map((node) => node.remove()));
  }

  await replaceStandby().catch((error) => remove().then(() => Promise.reject(error)));
  const urlOf = (ports: number[], database: string) =>
    `postgres://postgres@${ports.map((port) => `127.0.0.1:${port}`)}/${database}`;

  return {
    /** One address, which is moved to each new primary. */
    oneAddressUrl: (database = "postgres") => urlOf([address.port], database),
    /** Both servers, with the present standby first. */
    multiHostUrl: (database = "postgres") => urlOf([standby.address.port, primary.address.port], database),
    primaryUrl: (database = "postgres") => urlOf([primary.port], database),
    primary: () => primary,
    setSynchronous,
    replaceStandby,
    stopStandby: () => stop(standby, "fast"),
    startStandby: () => start(standby),

    /** Returns once the standby has all that the primary has now. */
    async catchUp() {
      const [now] = await query(primary.url, "select pg_current_wal_flush_lsn() as position");
      await until(standby, `pg_last_wal_replay_lsn() >= '${now?.position}'`);
    },

    /** A planned change of roles. It returns at the promotion, and commits wait for no standby until `setSynchronous`. */
    async switchOver() {
      await stop(primary, "fast");
      await follow(primary, standby);
      await sleep(BOTH_STANDBYS_MS);
      await promote();
    },

    /** A `silent` crash closes no connection, as when the machine loses power. */
    async crashPrimary(manner: "refusing" | "silent") {
      if (manner === "silent") primary.address.goSilent();
      await stop(primary, "immediate");
    },

    /** Promotes the standby after `crashPrimary`. There is then none until `replaceStandby`. */
    failOver: promote,
    remove,
  };
}
