import type { ExecutionRow } from "../../store/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { nameOfSignal } from "../catalog/compiled-workflow.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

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
  { catalog, reads }: Deps,
  execution: ExecutionRow,
): Promise<NamedSignal[]> {
  const { signalNodes } = await catalog.of(execution);
  if (signalNodes.length === 0 || execution.status === "ABORTED") return [];
  return (await reads.unusedSignals(execution.id)).flatMap((row) =>
    signalNodes
      .filter(({ node }) => node.index === row.node)
      .map(({ node, signal }) => ({ number: row.number, nodeId: node.id, name: nameOfSignal(row, signal) })),
  );
}
