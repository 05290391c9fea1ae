import { toMermaid } from "../../../sdk/format/mermaid.js";
import { loadSomeWorkflows } from "../loading/load-workflows.js";
import { pickWorkflow } from "../loading/pick-workflow.js";
import { print, printJson } from "../terminal/output.js";

export interface CompileFlags {
  readonly workflow?: string;
  readonly format: "json" | "mermaid";
}

export async function compile(path: string, flags: CompileFlags): Promise<void> {
  const { definition } = pickWorkflow(await loadSomeWorkflows([path]), flags.workflow);
  await (flags.format === "mermaid" ? print(toMermaid(definition)) : printJson(definition));
}
