import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  // Tests and examples import the package by its public names; this points those at the source.
  ssr: { resolve: { conditions: ["millrace-source", "node"] } },
  // Vite would give our source the ES build of graphql, while Node.js gives its libraries the CommonJS one.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    include: ["test/**/*.test.{ts,tsx}", "examples/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts", "test/support/transpile-source.ts"],
    // Many tests wait on a database or another process, so even two cores have room for two files.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
