import { readDefinitions } from "../sdk/format/bundle.js";
import type { WorkflowDefinition } from "../sdk/format/definition.js";
import { configsOfType } from "../sdk/format/graph.js";
import type { NodeConfig } from "../sdk/format/node-types/index.js";
import { signalNamesIn } from "../sdk/format/node-types/wait-for-signal.js";
import { childWorkflowIds } from "../sdk/format/references.js";
import { revisionOf } from "../sdk/format/revisions.js";
import { InvalidWorkflowError, validateWorkflow } from "../sdk/format/validate.js";
import { DEFAULT_NAMESPACE } from "../sdk/format/workflow.js";
import { readJsonFile } from "./json-file.js";
import { literal, type SignalShapes, text, UNKNOWN, union, type WorkflowOutline } from "./shape.js";

/** A JSON workflow has no payload types, so only its node ids, signal names and decisions are typed. */
export async function readJsonWorkflows(file: string): Promise<WorkflowOutline[]> {
  const content = await readJsonFile(file);
  try {
    const { namespace = DEFAULT_NAMESPACE, definitions } = readDefinitions(content);
    return definitions.map((definition) => {
      const problems = validateWorkflow(definition);
      if (problems.length > 0) throw new InvalidWorkflowError(problems);
      return outline(definition as WorkflowDefinition, namespace, file);
    });
  } catch (cause) {
    throw new Error(`${file}: ${(cause as Error).message}`, { cause });
  }
}

function outline(definition: WorkflowDefinition, namespace: string, source: string): WorkflowOutline {
  const id = definition.workflowId;
  const signals = new Map<string, SignalShapes>();
  const waits = definition.nodes.flatMap((node) => [
    ...configsOfType(node, "WAIT_FOR_SIGNAL"),
    ...configsOfType(node, "WAIT_FOR_ANY"),
    ...configsOfType(node, "TAKE_SIGNALS"),
  ]);
  for (const config of waits) {
    const allowed = (config as NodeConfig<"WAIT_FOR_ANY">).decisions?.map(literal) ?? [text("string")];
    for (const signal of signalNamesIn(config)) {
      const decision = union([signals.get(signal)?.decision ?? [], allowed].flat());
      signals.set(signal, { data: UNKNOWN, decision, held: UNKNOWN });
    }
  }
  return {
    id,
    namespace,
    revision: revisionOf({ id, namespace, definition }),
    doc: definition.description,
    source,
    input: UNKNOWN,
    result: UNKNOWN,
    nodes: new Map(definition.nodes.map(({ nodeId }) => [nodeId, UNKNOWN])),
    hasOtherNodes: false,
    signals,
    childIds: childWorkflowIds(definition),
  };
}
