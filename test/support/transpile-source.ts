import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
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
    const entryPoints = await glob(["{sdk,server,codegen}/**/*.{ts,js}", "test/recovery/support/*.ts"], {
      cwd: root,
      ignore,
    });
    await build({
      absWorkingDir: root,
      entryPoints,
      outdir,
      outbase: ".",
      platform: "node",
      target: "node20",
    });
    const migrations = "server/store/migrations";
    cpSync(join(root, migrations), join(outdir, migrations), { recursive: true });
    // In there, the package's public names lead to the transpiled files.
    const manifest = readFileSync(join(root, "package.json"), "utf8");
    writeFileSync(join(outdir, "package.json"), manifest.replaceAll('/index.ts"', '/index.js"'));
  };
  await transpile();
  symlinkSync(join(root, "node_modules"), join(outdir, "node_modules"), "junction");
  project.onTestsRerun(transpile);
  project.provide("transpiledSource", outdir);
  return () => rmSync(outdir, { recursive: true, force: true });
}
