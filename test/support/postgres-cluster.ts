import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";

const DEBIAN_ROOT = "/usr/lib/postgresql";

/** The folder that holds initdb and pg_ctl: on the PATH, or the newest where Debian puts them. */
export function findPostgres() {
  const debian = existsSync(DEBIAN_ROOT)
    ? readdirSync(DEBIAN_ROOT).sort((a, b) => Number(b) - Number(a))
    : [];
  const folders = [
    ...(process.env.PATH ?? "").split(path.delimiter),
    ...debian.map((major) => path.join(DEBIAN_ROOT, major, "bin")),
  ];
  return folders.find((folder) => ["initdb", "pg_ctl"].every((name) => existsSync(path.join(folder, name))));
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

/** A private cluster in a temporary folder, with PostgreSQL's own defaults for durability. */
export async function startCluster(settings: Record<string, string | number> = {}) {
  const binaries = findPostgres();
  if (!binaries) throw new Error("PostgreSQL's binaries are not installed.");
  const user = unprivileged();
  const folder = mkdtempSync(path.join(tmpdir(), "millrace-postgres-"));
  if (user.uid !== undefined) chownSync(folder, user.uid, user.gid ?? 0);
  const data = path.join(folder, "data");
  const run = (name: string, ...args: string[]) =>
    execFileSync(path.join(binaries, name), ["-D", data, ...args], { ...user, cwd: folder, stdio: "pipe" });
  const port = await freePort();
  const all = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: folder,
    max_connections: 300,
    ...settings,
  };
  const options = Object.entries(all).map(([name, value]) => `-c ${name}=${value}`);
  const start = () =>
    void run("pg_ctl", "-w", "-l", path.join(folder, "log"), "-o", options.join(" "), "start");
  /** Stops it as a power cut would, with no checkpoint. */
  const crash = () => void run("pg_ctl", "-w", "-m", "immediate", "stop");
  run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync");
  start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    port,
    folder,
    start,
    crash,
    async remove() {
      if (existsSync(path.join(data, "postmaster.pid"))) crash();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
