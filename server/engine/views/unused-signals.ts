import type { ExecutionRow } from "../../store/executions.js";
import type { Core } from "../core.js";

export interface NamedSignal {
  /** Its place in the execution's inbox. */
  readonly number: number;
  readonly nodeId: string;
  readonly name: string;
}

/**
 * The signals that an ended execution was sent and did not use. They are not in its journal: it may have ended with
 * no server holding it, and a retry can still use them. An aborted execution keeps its signals for the resume.
 */
export async function readUnusedSignals(
  { catalog, reads }: Core,
  execution: ExecutionRow,
): Promise<NamedSignal[]> {
  const { signalNodes } = await catalog.program(execution.definitionId);
  if (signalNodes.length === 0 || execution.status === "ABORTED") return [];
  return (await reads.unusedSignals(execution.id)).flatMap(({ number, node: index }) =>
    signalNodes
      .filter(({ node }) => node.index === index)
      .map(({ node, signal }) => ({ number, nodeId: node.id, name: signal.name })),
  );
}
