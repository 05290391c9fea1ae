// Bundles the package's own code into `dist`. Node.js loads a few files much sooner than several hundred.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { type BuildOptions, build, type Plugin } from "esbuild";
import * as packagedFiles from "./server/store/packaged-files.js";

const PUBLIC_ENTRIES = [
  "sdk/index",
  "sdk/client/index",
  "sdk/react/index",
  "codegen/index",
  "server/cli/main",
  "server/index",
  "server/testing/index",
];

// The code that imports these files by a computed name is shared between entries, and finds them beside itself.
const SHARED = "chunks";

const FOR_NODE: BuildOptions = { bundle: true, platform: "node", target: "node20" };

const { outputFiles } = await build({
  ...FOR_NODE,
  entryPoints: ["server/store/lease-thread.js"],
  format: "cjs",
  minify: true,
  write: false,
});

const inlinePackagedFiles: Plugin = {
  name: "packaged-files",
  setup: ({ onLoad }) =>
    onLoad({ filter: /packaged-files\.ts$/ }, () => ({
      contents: JSON.stringify({ ...packagedFiles, LEASE_THREAD: outputFiles[0]?.text }),
      loader: "json",
    })),
};

await build({
  ...FOR_NODE,
  entryPoints: [
    ...PUBLIC_ENTRIES.map((entry) => ({ in: `${entry}.ts`, out: entry })),
    { in: "codegen/thread.ts", out: `${SHARED}/thread` },
    { in: "server/store/open-embedded.ts", out: `${SHARED}/open-embedded` },
  ],
  outdir: "dist",
  chunkNames: `${SHARED}/[name]-[hash]`,
  splitting: true,
  packages: "external",
  format: "esm",
  plugins: [inlinePackagedFiles],
});

cpSync("server/global-require.js", "dist/server/global-require.js");
const first = 'import "./global-require.js";\n';
writeFileSync("dist/server/index.js", first + readFileSync("dist/server/index.js", "utf8"));
