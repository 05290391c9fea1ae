import type { CarriedRow } from "../../store/carried-signals.js";
import type { CallerSchemas, SignalContent } from "../../store/schema.js";
import type { CompiledWorkflow, SignalNode } from "../catalog/compiled-workflow.js";
import { asSent, mayHaveChanged } from "../moves/stored-values.js";
import { isForAny, spellingAt } from "./signal-target.js";

/** A signal that was sent before the execution that it is for existed. */
export interface CarriedSignal {
  /** The schemas of the version that it was sent to. */
  readonly checkedBy: CallerSchemas;
  readonly name: string;
  readonly nodeId: string | null;
  /** Null for one that has been taken, and is carried only so that a double submit is still seen. */
  readonly content: SignalContent | null;
}

type Place = Pick<CarriedRow, "node" | "name" | "anyNode" | "content"> & { readonly signalNode: SignalNode };

/** Where it goes in an execution that has yet to run. Undefined if no node of that one can take it. */
export function placeIn(
  to: CompiledWorkflow,
  { checkedBy, name, nodeId, content }: CarriedSignal,
): Place | undefined {
  const ofName = to.signalNodes.filter(({ signal }) => signal.names.includes(name));
  const named = ofName.filter(({ node }) => node.id === nodeId);
  const nodes = named.length > 0 ? named : ofName;
  const signalNode = nodes.find((each) => !content || spellingAt(each, content.decision));
  if (!signalNode) return undefined;
  const isParsedAnew =
    checkedBy !== to.schemas && mayHaveChanged(checkedBy.signals[name], to.schemas.signals[name]);
  return {
    signalNode,
    node: signalNode.node.index,
    name,
    anyNode: content !== null && isForAny(nodes, content.decision),
    content: content && {
      ...(isParsedAnew ? asSent(content) : content),
      decision: spellingAt(signalNode, content.decision) as string,
    },
  };
}
