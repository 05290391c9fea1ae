import type { EngineOptions } from "millrace/server";
import { afterAll, beforeAll, expect, vi } from "vitest";
import { anyDatabase } from "../../support/databases.js";
import { Bench } from "./bench.js";

/** What `decrypted:key` stands for. JSON and URLs each write it differently. */
export const SECRET = 's3"cret/';

/** A bench on a server that has a secret, and whose log is kept. */
export function secretBench(options: EngineOptions) {
  const bench = new Bench();
  const logs: unknown[] = [];
  const log = (...entry: unknown[]) => void logs.push(entry);
  beforeAll(async () => {
    vi.stubEnv("MILLRACE_SECRET_KEY", SECRET);
    const logger = { debug: log, info: log, warn: log, error: log };
    await bench.open({ ...options, ...(await anyDatabase.create()), logger });
  });
  afterAll(async () => {
    await bench.engine.close();
    vi.unstubAllEnvs();
  });

  async function expectNoSecretIn(run: Awaited<ReturnType<Bench["run"]>>) {
    const recorded = JSON.stringify([await run.summary(), await run.history(), logs]);
    expect(recorded).toContain("[secret]");
    expect(recorded).not.toMatch(/s3.{0,9}cret/);
  }

  return { bench, logs, expectNoSecretIn };
}
