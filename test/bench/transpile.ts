import { rmSync, symlinkSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
// As deep as `test`, so that paths from a file to the root hold for its copy.
const OUT = path.join(ROOT, ".bench");

/** Measured processes run as plain JavaScript, as a deployed application does, with no loader slowing their imports. */
export function transpileProbes() {
  rmSync(OUT, { recursive: true, force: true });
  buildSync({
    absWorkingDir: ROOT,
    entryPoints: [
      ...["*.ts", "workloads/*.ts", "growth/*.ts", "peer/dbos.ts"].map((files) => `test/bench/${files}`),
      "test/builder/large-workflows.ts",
      "test/support/postgres-cluster.ts",
      "test/support/small-disk.ts",
    ],
    outbase: "test",
    outdir: OUT,
    target: "node20",
  });
  symlinkSync(
    path.join(ROOT, "test/bench/peer/node_modules"),
    path.join(OUT, "bench/peer/node_modules"),
    "junction",
  );
}
