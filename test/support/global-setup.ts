import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import type { TestProject } from "vitest/node";
import { findPostgres, startCluster } from "./postgres-cluster.js";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl: string | null;
    /** With `hostile` a test's database has legal defaults that Millrace must override. `pooled` adds PgBouncer. */
    postgresSetup?: "hostile" | "pooled";
    scratchFolder: string;
  }
}

export default async function setup(project: TestProject) {
  const given = process.env.TEST_DATABASE_URL;
  // Tests that crash PostgreSQL start a cluster of their own.
  const cluster =
    !given && findPostgres()
      ? await startCluster({ fsync: "off", full_page_writes: "off", autovacuum: "off" })
      : undefined;
  const scratchFolder = mkdtempSync(path.join(tmpdir(), "millrace-test-"));
  project.provide("postgresUrl", given || cluster?.url || null);
  project.provide("scratchFolder", scratchFolder);
  return async () => {
    await cluster?.remove();
    await rm(scratchFolder, { recursive: true, force: true });
  };
}
