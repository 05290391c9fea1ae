import { generateClient } from "../../../codegen/index.js";
import { isCurrent, writeGenerated } from "../generated-file.js";
import { note, visible } from "../terminal/output.js";

export interface CodegenFlags {
  readonly out: string;
  readonly schema?: string;
  readonly tsconfig?: string;
  readonly check?: boolean;
}

export async function codegen(paths: string[], flags: CodegenFlags): Promise<void> {
  const { code, warnings } = await generateClient({ paths, tsconfig: flags.tsconfig });
  for (const warning of warnings) note(`warning: ${visible(warning)}`);
  const outputs = new Map([[flags.out, code]]);
  if (flags.schema) outputs.set(flags.schema, await schemaOf(paths));

  for (const [file, text] of outputs) {
    if (await isCurrent(file, text)) note(`${file} is up to date.`);
    else if (flags.check) throw new Error(`${file} is out of date. Run this command without --check.`);
    else {
      await writeGenerated(file, text);
      note(`Wrote ${file}.`);
    }
  }
}

/** Unlike the client, the schema is made by running the files, because it includes their input schemas. */
async function schemaOf(paths: readonly string[]): Promise<string> {
  const [{ printSdl }, { loadSomeWorkflows }] = await Promise.all([
    import("../../graphql/sdl.js"),
    import("../loading/load-workflows.js"),
  ]);
  return printSdl(await loadSomeWorkflows(paths));
}
