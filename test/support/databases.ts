import { randomUUID } from "node:crypto";
import { cpSync, existsSync, mkdirSync, renameSync, rmdirSync } from "node:fs";
import path from "node:path";
import { createEngine } from "millrace/server";
import { afterAll, describe, inject, test, vi } from "vitest";
import { IS_LONG } from "./mode.js";
import { pgbouncer, startPgBouncer } from "./pgbouncer.js";
import { query as queryAt } from "./postgres-cluster.js";
import { createOnPostgres } from "./postgres-databases.js";

export interface TestDatabase {
  readonly name: "embedded" | "PostgreSQL";
  /** A fresh database, to spread into an engine's options. */
  create(): Promise<{ databaseUrl?: string; dataDir?: string }>;
}

export const scratchPath = () => path.join(inject("scratchFolder"), randomUUID());

/** A folder that is slow to make, and that all test files share. One file makes it while the others wait. */
export async function sharedFolder(name: string, make: (folder: string) => Promise<unknown>) {
  const folder = path.join(inject("scratchFolder"), name);
  const lock = `${folder}.lock`;
  await vi.waitFor(() => mkdirSync(lock), { timeout: 120_000, interval: 20 });
  try {
    if (!existsSync(folder)) {
      const draft = scratchPath();
      await make(draft);
      renameSync(draft, folder);
    }
  } finally {
    rmdirSync(lock);
  }
  return folder;
}

/** Making an embedded database takes seconds, so tests copy one. */
const embeddedTemplate = () =>
  sharedFolder("template", async (dataDir) => (await createEngine({ dataDir })).close());

export const embedded: TestDatabase = {
  name: "embedded",
  async create() {
    const dataDir = scratchPath();
    cpSync(await embeddedTemplate(), dataDir, { recursive: true });
    return { dataDir };
  },
};

const behindPooler = new Map<string, string>();

/** Runs one statement on a connection of its own, and never through a pooler that `create` put in front. */
export const query = (databaseUrl: string, text: string) =>
  queryAt(behindPooler.get(databaseUrl) ?? databaseUrl, text);

/** Sets what new connections to a database begin with. */
export function setDefaults(databaseUrl: string, defaults: Record<string, string>) {
  const name = new URL(behindPooler.get(databaseUrl) ?? databaseUrl).pathname.slice(1);
  const statements = Object.entries(defaults).map(
    ([key, value]) => `alter database ${name} set ${key} = '${value}'`,
  );
  return query(databaseUrl, statements.join(";"));
}

const HOSTILE_DEFAULTS = {
  default_transaction_isolation: "serializable",
  synchronous_commit: "off",
  statement_timeout: "2s",
  lock_timeout: "1s",
};

/** Skips tests that need something which is not installed. In CI, where it should be, that is a failure. */
export function skipFor(reason: string) {
  test(`needs ${reason}`, ({ skip }) => {
    if (process.env.CI === "true") throw new Error(`These tests need ${reason}.`);
    skip(`needs ${reason}`);
  });
}

export function withPostgres(
  suite: (database: { name: "PostgreSQL"; create(): Promise<{ databaseUrl: string }> }) => void,
) {
  describe("on PostgreSQL", () => {
    const serverUrl = inject("postgresUrl");
    if (!serverUrl) return skipFor("PostgreSQL's binaries or TEST_DATABASE_URL");
    const setup = inject("postgresSetup");
    if (setup === "pooled" && !pgbouncer) return skipFor("PgBouncer");
    const poolers: { stop(): Promise<void> }[] = [];
    afterAll(() => Promise.all(poolers.map((pooler) => pooler.stop())));
    suite({
      name: "PostgreSQL",
      async create() {
        const databaseUrl = await createOnPostgres(serverUrl);
        if (setup) await setDefaults(databaseUrl, HOSTILE_DEFAULTS);
        if (setup !== "pooled") return { databaseUrl };
        const pooler = await startPgBouncer(databaseUrl);
        poolers.push(pooler);
        behindPooler.set(pooler.url, databaseUrl);
        return { databaseUrl: pooler.url };
      },
    });
  });
}

/**
 * For a test whose subject is not the database. It gets PostgreSQL, which takes less CPU. With `--mode long`, or where
 * there is no PostgreSQL, it gets the embedded database.
 */
export const anyDatabase: Pick<TestDatabase, "create"> = {
  async create() {
    const serverUrl = inject("postgresUrl");
    return serverUrl && !IS_LONG ? { databaseUrl: await createOnPostgres(serverUrl) } : embedded.create();
  },
};

export function eachDatabase(suite: (database: TestDatabase) => void) {
  if (inject("postgresSetup") !== "pooled") describe("on the embedded database", () => suite(embedded));
  withPostgres(suite);
}

/**
 * For a suite whose subject is the same on both databases. The embedded one is slower, so it is used only with
 * `--mode long`, or where there is no PostgreSQL.
 */
export function eitherDatabase(suite: (database: TestDatabase) => void) {
  if (IS_LONG || !inject("postgresUrl")) eachDatabase(suite);
  else withPostgres(suite);
}
