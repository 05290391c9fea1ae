import { availableParallelism } from "node:os";
import { defaultExclude, defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { WORKER_FLAGS } from "./test/support/node-flags.js";

// These mock a module or register a global, so each needs a process of its own.
const ISOLATED = [
  "test/client/documents.test.ts",
  "test/engine/telemetry.test.ts",
  "test/nodes/http-proxy.test.ts",
];

// These run on databases with hostile defaults. All others run on PostgreSQL's own.
const HOSTILE = ["test/{store,recovery}/**/*.test.ts"];

// These also run through PgBouncer.
const POOLED = ["test/store/{group-commit,settings}.test.ts"];
const POOLED_IF_LONG = [
  "test/store/{lifecycle,stored-data}.test.ts",
  "test/recovery/{commit-boundaries,one-server}.test.ts",
];

// Not `extends`, which would repeat the global set-up for each project.
const project = (
  mode: string,
  test: TestProjectInlineConfiguration["test"],
): TestProjectInlineConfiguration => ({
  // `--mode long` reaches a project only this way.
  mode,
  // Tests and examples import the package by its public names; this points those at the source.
  ssr: { resolve: { conditions: ["millrace-source", "node"] } },
  // Vite would give our source the ES build of graphql, while Node.js gives its libraries the CommonJS one.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    setupFiles: ["test/support/after-each-file.ts"],
    execArgv: WORKER_FLAGS,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    ...test,
  },
});

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: ["test/support/global-setup.ts", "test/support/transpile-source.ts"],
    // Many tests wait on a database or another process, so even two cores have room for three files.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      project(mode, { name: "isolated", include: ISOLATED }),
      project(mode, {
        name: "hostile",
        include: HOSTILE,
        provide: { postgresSetup: "hostile" },
        isolate: false,
      }),
      project(mode, {
        name: "pooled",
        include: mode === "long" ? [...POOLED, ...POOLED_IF_LONG] : POOLED,
        provide: { postgresSetup: "pooled" },
        isolate: false,
      }),
      project(mode, {
        name: "shared",
        include: ["test/**/*.test.{ts,tsx}", "examples/**/*.test.ts"],
        exclude: [...defaultExclude, ...ISOLATED, ...HOSTILE],
        // Loading the server and compiling the embedded database anew takes longer than most files' tests.
        isolate: false,
      }),
    ],
  },
}));
