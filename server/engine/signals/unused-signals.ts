import type { ExecutionRow } from "../../store/executions.js";
import { listUntakenNames } from "../../store/tree-signals.js";
import { firstOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { nameOfSignal } from "../catalog/compiled-workflow.js";
import { findInTree, takingNode } from "../catalog/descendants.js";
import type { RefusalEvent } from "../journal/entries.js";
import { refusalEventOf } from "../journal/refusals.js";

interface Deps extends Pick<Services, "db" | "reads"> {
  readonly catalog: Catalog;
}

/** `number` is the signal's place in the execution's inbox. */
type LeftEvent = { readonly number: number } & (
  | { readonly type: "SignalExpired"; readonly nodeId: string; readonly name: string }
  | RefusalEvent
);

// Past every number of an inbox.
const FIRST_TREE_NUMBER = 2 ** 31;

async function leftInTree({ db, catalog }: Deps, execution: ExecutionRow): Promise<LeftEvent[]> {
  if (!catalog.stored.anyTakesSignals || execution.continuedAsId !== null || execution.status === "ABORTED")
    return [];
  const workflow = await catalog.of(execution);
  const eventOf = async (name: string, index: number): Promise<LeftEvent> => {
    const taker = await findInTree(catalog, workflow, (each) => takingNode(each, name));
    const nodeId = (taker && takingNode(taker, name))?.id ?? "";
    return { number: FIRST_TREE_NUMBER + index, type: "SignalExpired", nodeId, name };
  };
  return Promise.all((await listUntakenNames(db, firstOf(execution))).map(eventOf));
}

/**
 * The signals that an ended execution was sent and did not use, and the refusals that came too late. They are not in its
 * journal: it may have ended with no server holding it, and a retry can still use them. An aborted execution keeps its
 * signals for the resume.
 */
export async function readLeftEvents(deps: Deps, execution: ExecutionRow): Promise<LeftEvent[]> {
  return [...(await leftInInbox(deps, execution)), ...(await leftInTree(deps, execution))];
}

async function leftInInbox({ catalog, reads }: Deps, execution: ExecutionRow): Promise<LeftEvent[]> {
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
