import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { connect } from "node:net";
import path from "node:path";
import { vi } from "vitest";
import which from "which";
import { createFolder } from "./cli.js";
import { freePort, unprivileged } from "./postgres-cluster.js";

export const pgbouncer = which.sync("pgbouncer", {
  path: [process.env.PATH, "/usr/sbin"].join(path.delimiter),
  nothrow: true,
});

/** A pooler in transaction mode, with far fewer connections than its clients open. */
export async function startPgBouncer(databaseUrl: string) {
  const { hostname, port, username, password, pathname } = new URL(databaseUrl);
  const listenPort = await freePort();
  const login = `user=${username}${password && ` password=${decodeURIComponent(password)}`}`;
  const folder = createFolder({
    "pgbouncer.ini": [
      "[databases]",
      `pooled = host=${hostname} port=${port || 5432} dbname=${pathname.slice(1)} ${login}`,
      "[pgbouncer]",
      "listen_addr = 127.0.0.1",
      `listen_port = ${listenPort}`,
      "unix_socket_dir =",
      "auth_type = any",
      "pool_mode = transaction",
      "default_pool_size = 3",
    ].join("\n"),
  });
  chmodSync(folder, 0o755);
  const child = spawn(pgbouncer as string, ["pgbouncer.ini"], {
    ...unprivileged(),
    cwd: folder,
    stdio: "ignore",
  });
  const exited = once(child, "exit");
  const url = `postgres://${username}@127.0.0.1:${listenPort}/pooled`;
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  // Not a query, which would open a connection to the database before a test has set its defaults.
  const isListening = async () => {
    const socket = connect(listenPort, "127.0.0.1");
    await once(socket, "connect").finally(() => socket.destroy());
  };
  await vi
    .waitFor(isListening, { timeout: 30_000, interval: 10 })
    .catch((error) => stop().then(() => Promise.reject(error)));
  return { url, stop };
}
