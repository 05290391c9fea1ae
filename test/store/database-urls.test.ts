import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { createEngine } from "millrace/server";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { skipFor } from "../support/databases.js";
import { emptyCluster, findPostgres, query, unprivileged } from "../support/postgres-cluster.js";

// RDS generates passwords with most of these characters.
const PASSWORD = "s3cr?et#[a]:<b>|~(c)*$!/%x";

test.each([
  ["host=localhost port=1 password=s3cret", "must begin with postgres://"],
  ["psql 'postgresql://kim:s3cret@localhost:1/app'", "without quotes"],
  ["postgres://localhost:1/app?user=kim&password=my@s3cret", "at localhost:1/app:"],
  // What a .env file gives for a password with # outside quotes.
  ["postgres://localhost:s3cret", "put the URL in quotes"],
])("the error for %s shows no password", async (databaseUrl, advice) => {
  const error = await createEngine({ databaseUrl }).catch((thrown) => thrown);
  expect(error.message).toContain(advice);
  expect(inspect(error)).not.toContain("s3cr");
});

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
      "local all all trust",
      "host all postgres all trust",
      "hostssl all secure all scram-sha-256",
      "hostnossl all plain all scram-sha-256",
    ];
    writeFileSync(join(cluster.data, "pg_hba.conf"), rules.join("\n"));
    cluster.start();
    for (const user of ["secure", "plain"])
      await query(cluster.url, `create role ${user} login superuser password '${PASSWORD}'`);
  });
  afterAll(() => cluster.remove());

  const open = async (user: string, options: string, password = encodeURIComponent(PASSWORD)) => {
    const filled = options
      .replace("FOLDER", cluster.folder)
      .replace("FILE", join(cluster.data, "server.crt"));
    const databaseUrl = `postgresql://${user}:${password}@localhost:${cluster.port}/postgres${filled}`;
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
    [
      "from prisma dev",
      "plain",
      "?sslmode=disable&connection_limit=1&connect_timeout=0&max_idle_connection_lifetime=0&pool_timeout=0&single_use_connections=true&socket_timeout=0",
    ],
    ["from Prisma Postgres", "secure", "?sslmode=require&pool=true"],
    ["that prefers TLS, where that is refused", "plain", "?sslmode=prefer"],
    ["from Supabase", "secure", "?sslmode=require&pgbouncer=true&supa=base-pooler.x"],
    [
      "from Neon",
      "secure",
      "?sslmode=require&channel_binding=require&connect_timeout=15&options=-c%20work_mem%3D8MB",
    ],
    ["from RDS", "secure", "?sslmode=verify-full&sslrootcert=FILE"],
    [
      "for libpq",
      "secure",
      "?keepalives=1&keepalives_idle=30&gssencmode=disable&sslmode=verify-ca&sslrootcert=FILE",
    ],
    ["for node-postgres", "secure", "?uselibpqcompat=true&sslmode=no-verify"],
    ["for node-postgres, with an unchecked certificate", "secure", "?ssl=no-verify"],
    ["for node-postgres, without TLS", "plain", "?ssl=0"],
    ["of a socket with a port", "secure", "?host=FOLDER"],
  ])("%s works as it is", async (_, user, options) => {
    expect(await open(user, options)).toBe(true);
  });

  test("works with a password that is not percent-encoded", async () => {
    expect(await open("secure", "?schema=public", PASSWORD)).toBe(true);
  });

  test.each(["secure", "plain"])("for %s with a wrong password is refused for that", async (user) => {
    await expect(open(user, "", "wrong")).rejects.toThrow("password authentication failed");
  });

  test.each([
    ["secure", "?sslmode=verify-full&sslrootcert=missing.pem", "missing.pem does not exist"],
    ["secure", "?sslmode=required", "sslmode must be one of"],
    ["plain", "?channel_binding=require", "remove channel_binding"],
    ["secure", "?sslmode=verify-full", "Add sslrootcert=FILE"],
    ["secure", "?sslaccept=strict", "Add sslrootcert=FILE"],
    ["secure", "?sslmode=disable", "sslmode"],
    ["plain", "?sslmode=require", "sslmode"],
    ["secure", "?colour=red", '"colour". Remove that option'],
  ])("for %s with %s is refused with advice", async (user, options, advice) => {
    await expect(open(user, options)).rejects.toThrow(advice);
  });
});
