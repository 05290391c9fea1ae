import { cpSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { glob } from "tinyglobby";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    transpiledSource: string;
  }
}

/** Strips the source's types once a run. Through tsx, each process that a test starts takes three times as long. */
export default async function setup(project: TestProject) {
  const { root } = project.config;
  const outdir = mkdtempSync(join(tmpdir(), "millrace-source-"));
  const transpile = async () => {
    const ignore = ["server/console/**", "**/*.d.ts"];
    const entryPoints = await glob("{sdk,server,codegen}/**/*.{ts,js}", { cwd: root, ignore });
    await build({ absWorkingDir: root, entryPoints, outdir, outbase: ".", target: "node20" });
    for (const asset of ["package.json", "server/store/migrations"]) {
      cpSync(join(root, asset), join(outdir, asset), { recursive: true });
    }
  };
  await transpile();
  symlinkSync(join(root, "node_modules"), join(outdir, "node_modules"), "junction");
  project.onTestsRerun(transpile);
  project.provide("transpiledSource", outdir);
  return () => rmSync(outdir, { recursive: true, force: true });
}
