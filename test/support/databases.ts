import { randomUUID } from "node:crypto";
import { cpSync, existsSync, mkdirSync, renameSync, rmdirSync } from "node:fs";
import path from "node:path";
import { createEngine } from "millrace/server";
import postgres from "postgres";
import { afterAll, describe, inject, test, vi } from "vitest";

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

/** Runs one statement on a connection of its own. */
export async function query(databaseUrl: string, text: string) {
  const sql = postgres(databaseUrl, { max: 1, onnotice: () => {} });
  try {
    return [...(await sql.unsafe(text))];
  } finally {
    await sql.end();
  }
}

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
    const names: string[] = [];
    afterAll(async () => {
      // A private cluster goes as a whole.
      if (!process.env.TEST_DATABASE_URL) return;
      for (const name of names) await query(serverUrl, `drop database ${name} with (force)`);
    });
    suite({
      name: "PostgreSQL",
      async create() {
        const name = `millrace_test_${randomUUID().replaceAll("-", "")}`;
        await query(serverUrl, `create database ${name} template template0 encoding 'UTF8'`);
        names.push(name);
        const url = new URL(serverUrl);
        url.pathname = name;
        return { databaseUrl: url.href };
      },
    });
  });
}

export function eachDatabase(suite: (database: TestDatabase) => void) {
  describe("on the embedded database", () => suite(embedded));
  withPostgres(suite);
}

/**
 * For a suite whose subject is the same on both databases. The embedded one is slower, so it is used only with
 * `--mode long`, or where there is no PostgreSQL.
 */
export function eitherDatabase(suite: (database: TestDatabase) => void) {
  if (process.env.MODE === "long" || !inject("postgresUrl")) eachDatabase(suite);
  else withPostgres(suite);
}
