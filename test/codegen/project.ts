import { execFile } from "node:child_process";
import { join } from "node:path";
import { generateClient } from "millrace/codegen";
import { createProject, ROOT } from "../support/cli.js";

const COMPILER_OPTIONS = {
  target: "ES2023",
  module: "NodeNext",
  customConditions: ["millrace-source"],
  typeRoots: [join(ROOT, "node_modules/@types")],
  types: ["node"],
  strict: true,
  skipLibCheck: true,
  noEmit: true,
};

export function tsconfig(compilerOptions = {}) {
  return JSON.stringify({ compilerOptions: { ...COMPILER_OPTIONS, ...compilerOptions } });
}

/** Generates the client for the `workflows` folder of a project outside the checkout. */
export async function generate(files: Record<string, string>) {
  const folder = createProject({ "tsconfig.json": tsconfig(), ...files });
  return { folder, ...(await generateClient({ paths: [join(folder, "workflows")] })) };
}

export const PRELUDE = `
  import { createClient } from "./millrace.gen.js";
  import type * as generated from "./millrace.gen.js";
  export const client = createClient({ url: "http://localhost:4000/graphql" });
  export type Generated = generated.Workflows;
  type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
  export declare function same<A, B>(...proof: Same<A, B> extends true ? [] : [never]): void;
`;

/** Compiles each use with the client alone, far from the workflows. Gives the compiler's errors by the use's name. */
export async function compileUses(code: string, uses: Record<string, string>) {
  const names = Object.keys(uses);
  const folder = createProject({
    "tsconfig.json": tsconfig({ noUncheckedIndexedAccess: true, verbatimModuleSyntax: true }),
    "millrace.gen.ts": code,
    ...Object.fromEntries(names.map((name, index) => [`use-${index}.ts`, PRELUDE + uses[name]])),
  });
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const report = await new Promise<string>((resolve) => {
    execFile(process.execPath, [tsc, "--pretty", "false"], { cwd: folder }, (_, out, err) =>
      resolve(out + err),
    );
  });
  const errors: Record<string, string> = {};
  for (const error of report.split(/\n(?=\S)/).filter((line) => line.trim())) {
    const name = names[Number(/^use-(\d+)\.ts/.exec(error)?.[1])] ?? "elsewhere";
    errors[name] = `${errors[name] ?? ""}${error}\n`;
  }
  return errors;
}
