import { execFile, execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdirSync, mkdtempSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import postgres from "postgres";
import { mountSmallDisk } from "./small-disk.js";

const DEBIAN_ROOT = "/usr/lib/postgresql";

/** The folder that holds PostgreSQL's programs: on the PATH, or the newest where Debian puts them. */
export function findPostgres() {
  const debian = existsSync(DEBIAN_ROOT)
    ? readdirSync(DEBIAN_ROOT).sort((a, b) => Number(b) - Number(a))
    : [];
  const folders = [
    ...(process.env.PATH ?? "").split(path.delimiter),
    ...debian.map((major) => path.join(DEBIAN_ROOT, major, "bin")),
  ];
  const programs = ["initdb", "pg_ctl", "pg_basebackup"];
  return folders.find((folder) => programs.every((name) => existsSync(path.join(folder, name))));
}

/** Below the ephemeral range, where an outgoing connection could take it while the server is down. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 30_000);
  const server = createServer().listen(port, "127.0.0.1");
  const isFree = await once(server, "listening").then(
    () => true,
    () => false,
  );
  if (!isFree) return freePort();
  await once(server.close(), "close");
  return port;
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export function unprivileged(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: idOf("-u"), gid: idOf("-g") };
}

/** A test's own statements are not subject to the hostile defaults that it gives a database. */
export const QUERY_SETTINGS = {
  statement_timeout: 0,
  default_transaction_isolation: "read committed",
} as const;

/** Runs one statement on a connection of its own. */
export async function query(databaseUrl: string, text: string) {
  const sql = postgres(databaseUrl, { max: 1, onnotice: () => {}, connection: QUERY_SETTINGS });
  try {
    return [...(await sql.unsafe(text))];
  } finally {
    await sql.end();
  }
}

export type ClusterSettings = Record<string, string | number>;

/** A port and a temporary folder for a cluster with no data yet. With `diskBytes`, the data gets a disk of its own if it can. */
export async function emptyCluster(settings: ClusterSettings = {}, diskBytes?: number) {
  const binaries = findPostgres();
  if (!binaries) throw new Error("PostgreSQL's binaries are not installed.");
  const user = unprivileged();
  const folder = mkdtempSync(path.join(tmpdir(), "millrace-postgres-"));
  const mountPoint = path.join(folder, "disk");
  mkdirSync(mountPoint);
  if (user.uid !== undefined)
    for (const each of [folder, mountPoint]) chownSync(each, user.uid, user.gid ?? 0);
  const disk = diskBytes ? mountSmallDisk(mountPoint, diskBytes) : undefined;
  const data = path.join(mountPoint, "data");
  const isRunning = () => existsSync(path.join(data, "postmaster.pid"));
  const command = (name: string, args: string[]) =>
    [path.join(binaries, name), ["-D", data, ...args], { ...user, cwd: folder, stdio: "pipe" }] as const;
  const port = await freePort();
  const all = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: folder,
    max_connections: 300,
    ...settings,
  };
  const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
  const startArgs = ["-w", "-l", path.join(folder, "log"), "-o", options.join(" "), "start"];
  /** Stops it as a power cut would, with no checkpoint. */
  const crash = () => void execFileSync(...command("pg_ctl", ["-w", "-m", "immediate", "stop"]));
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    folder,
    data,
    disk,
    startArgs,
    isRunning,
    /** Runs one of PostgreSQL's programs on the data folder. */
    run: (name: string, ...args: string[]) => promisify(execFile)(...command(name, args)),
    start: () => void execFileSync(...command("pg_ctl", startArgs)),
    crash,
    async remove() {
      if (isRunning()) crash();
      disk?.unmount();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** A private cluster in a temporary folder, with PostgreSQL's own defaults for durability. */
export async function startCluster(settings: ClusterSettings = {}, diskBytes?: number) {
  const cluster = await emptyCluster(settings, diskBytes);
  await cluster.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync");
  cluster.start();
  return cluster;
}
