import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine } from "millrace/server";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { skipFor } from "../support/databases.js";
import { emptyCluster, findPostgres, query, unprivileged } from "../support/postgres-cluster.js";

describe("a database URL", () => {
  if (!findPostgres()) return skipFor("PostgreSQL's binaries");
  let cluster: Awaited<ReturnType<typeof emptyCluster>>;

  // The user `secure` gets in only with TLS, and `plain` only without.
  beforeAll(async () => {
    cluster = await emptyCluster({ ssl: "on", fsync: "off" });
    await cluster.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync");
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout server.key -out server.crt";
    execFileSync("openssl", request.split(" "), { cwd: cluster.data, stdio: "pipe" });
    const { uid = -1, gid = -1 } = unprivileged();
    chownSync(join(cluster.data, "server.key"), uid, gid);
    chmodSync(join(cluster.data, "server.key"), 0o600);
    const rules = [
      "local all all",
      "host all postgres all",
      "hostssl all secure all",
      "hostnossl all plain all",
    ];
    writeFileSync(join(cluster.data, "pg_hba.conf"), rules.map((rule) => `${rule} trust\n`).join(""));
    cluster.start();
    await query(cluster.url, "create role secure login superuser; create role plain login superuser");
  });
  afterAll(() => cluster.remove());

  const open = async (user: string, options: string) => {
    const filled = options
      .replace("FOLDER", cluster.folder)
      .replace("FILE", join(cluster.data, "server.crt"));
    const databaseUrl = `postgresql://${user}:p%40ss@localhost:${cluster.port}/postgres${filled}`;
    const engine = await createEngine({ databaseUrl });
    const isHealthy = await engine.health();
    await engine.close();
    return isHealthy;
  };

  test.each([
    ["with no word of TLS, where that is required", "secure", ""],
    ["with no word of TLS, where that is refused", "plain", ""],
    [
      "from Prisma",
      "secure",
      "?schema=public&connection_limit=5&pool_timeout=10&sslcert=FILE&sslaccept=strict",
    ],
    ["from Supabase", "secure", "?sslmode=require&pgbouncer=true&supa=base-pooler.x"],
    [
      "from Neon",
      "secure",
      "?sslmode=require&channel_binding=prefer&connect_timeout=15&options=-c%20work_mem%3D8MB",
    ],
    ["from RDS", "secure", "?sslmode=verify-full&sslrootcert=FILE"],
    [
      "for libpq",
      "secure",
      "?keepalives=1&keepalives_idle=30&gssencmode=disable&sslmode=verify-ca&sslrootcert=FILE",
    ],
    ["for node-postgres", "secure", "?uselibpqcompat=true&sslmode=no-verify"],
    ["of a socket with a port", "secure", "?host=FOLDER"],
  ])("%s works as it is", async (_, user, options) => {
    expect(await open(user, options)).toBe(true);
  });

  test.each([
    ["secure", "?sslmode=verify-full", "Add sslrootcert=FILE"],
    ["secure", "?sslaccept=strict", "Add sslrootcert=FILE"],
    ["secure", "?sslmode=disable", "sslmode"],
    ["plain", "?sslmode=require", "sslmode"],
    ["secure", "?colour=red", '"colour". Remove that option'],
  ])("for %s with %s is refused with advice", async (user, options, advice) => {
    await expect(open(user, options)).rejects.toThrow(advice);
  });
});
