import { findWorkflowFiles, isJsonFile } from "../../../codegen/workflow-files.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import { loadSomeWorkflows } from "../loading/load-workflows.js";
import { currentWorkflows } from "../loading/pick-workflow.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { oneLine, print, printJson } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";
import { nameOf } from "../terminal/wording.js";

export async function deploy(
  paths: string[],
  flags: RemoteFlags & { readonly namespace?: string },
): Promise<void> {
  const code = (await findWorkflowFiles(paths)).find((file) => !isJsonFile(file));
  if (code) {
    throw new Error(
      `${code} is code, and only JSON can be sent to a running server. Name the JSON files here, ` +
        'and give code to "millrace serve".',
    );
  }
  const workflows = currentWorkflows(await loadSomeWorkflows(paths, { namespace: flags.namespace }));

  await withServer(flags, async (client) => {
    const deployed: DeployedWorkflow[] = [];
    // As one bundle, a namespace's workflows may start each other, and are stored together or not at all.
    for (const sessionId of new Set(workflows.map(({ namespace }) => namespace))) {
      const members = workflows.filter(({ namespace }) => namespace === sessionId);
      const byId = Object.fromEntries(members.map(({ id, definition }) => [id, definition]));
      deployed.push(...(await client.deploy({ sessionId, workflows: byId })));
    }
    if (flags.json)
      return printJson(deployed.map(({ id, namespace, version }) => ({ id, namespace, version })));
    const rows = deployed.map((workflow) => [oneLine(nameOf(workflow)), workflow.version]);
    await print(formatTable([["WORKFLOW", "VERSION"], ...rows]));
  });
}
