import { afterAll, vi } from "vitest";
import { cleanUp } from "./cli.js";
import { dropDatabases } from "./postgres-databases.js";

// Test files share a process and its modules, so a hook at the top of a helper would serve only the first of them.
afterAll(async () => {
  vi.unstubAllEnvs();
  await cleanUp();
  await dropDatabases();
});
