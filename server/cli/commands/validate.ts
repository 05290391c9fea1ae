import { loadSomeWorkflows } from "../loading/load-workflows.js";
import { note } from "../terminal/output.js";
import { count } from "../terminal/wording.js";

export async function validate(paths: string[]): Promise<void> {
  const { length } = await loadSomeWorkflows(paths, { selfContained: true });
  note(`${count(length, "workflow")} ${length === 1 ? "is" : "are"} valid.`);
}
