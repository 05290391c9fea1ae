import type { ExecutionRow } from "../../store/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { nameOfSignal } from "../catalog/compiled-workflow.js";
import type { RefusalEvent } from "../journal/entries.js";
import { refusalEventOf } from "../journal/refusals.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

/** `number` is the signal's place in the execution's inbox. */
type LeftEvent = { readonly number: number } & (
  | { readonly type: "SignalExpired"; readonly nodeId: string; readonly name: string }
  | RefusalEvent
);

/**
 * The signals that an ended execution was sent and did not use, and the refusals that came too late. They are not in its journal: it may have ended with
 * no server holding it, and a retry can still use them. An aborted execution keeps its signals for the resume.
 */
export async function readLeftEvents(
  { catalog, reads }: Deps,
  execution: ExecutionRow,
): Promise<LeftEvent[]> {
  if (execution.inboxCount === 0) return [];
  const { signalNodes } = await catalog.of(execution);
  return (await reads.unusedSignals(execution.id)).flatMap(({ number, ...row }): LeftEvent[] => {
    if (row.kind === "refusal") return [{ number, ...refusalEventOf(row) }];
    return signalNodes
      .filter(({ node }) => node.index === row.node && execution.status !== "ABORTED")
      .map(({ node, signal }) => ({
        number,
        type: "SignalExpired",
        nodeId: node.id,
        name: nameOfSignal(row, signal),
      }));
  });
}
