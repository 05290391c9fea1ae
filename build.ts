// Bundles the package's own code into `dist`. Node.js loads a few files much sooner than several hundred.
import { cpSync } from "node:fs";
import { build } from "esbuild";

const PUBLIC_ENTRIES = [
  "sdk/index",
  "sdk/client/index",
  "sdk/react/index",
  "codegen/index",
  "server/index",
  "server/testing/index",
  "server/cli/main",
];

// The code that refers to the threads and the migrations is shared between entries, and finds them beside itself.
const SHARED = "chunks";

await build({
  entryPoints: [
    ...PUBLIC_ENTRIES.map((entry) => ({ in: `${entry}.ts`, out: entry })),
    { in: "codegen/thread.ts", out: `${SHARED}/thread` },
    { in: "server/store/lease-thread.js", out: `${SHARED}/lease-thread` },
  ],
  outdir: "dist",
  chunkNames: `${SHARED}/[name]-[hash]`,
  bundle: true,
  splitting: true,
  packages: "external",
  format: "esm",
  platform: "node",
  target: "node20",
});
cpSync("server/store/migrations", `dist/${SHARED}/migrations`, { recursive: true });
