import {
  ERROR_PORT,
  type Link,
  type MessageRange,
  nodesFrom,
  type Plan,
  type PlanNode,
} from "../../../sdk/format/plan.js";
import type { Fork } from "../../store/schema.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { BUDGET_EXCEEDED, countReceived, type Head, hasFailed, type NodeHead } from "../journal/head.js";
import { unabsorbedFailures } from "../journal/join-rules.js";

export interface ForkPlan {
  /** The nodes whose checkpoints are left out. */
  readonly cleared: Set<PlanNode>;
  /** The failed nodes that go on from where they failed. */
  readonly reopened: Set<PlanNode>;
  /** The nodes that run the messages that they set aside again: that of a redo, and those that failed past their failure budget. */
  readonly rewound: Set<PlanNode>;
  /**
   * The nodes that go on with their end marker withdrawn: those after a redo's node, and the others that failed past
   * their budget. What the latter sent to `errors` has been acted on, so it stands and is not run again.
   */
  readonly renewed: Set<PlanNode>;
}

/** Whether it runs everything again, on the current version, and so keeps nothing of its origin's journal. */
export function isPlainRestart({ kind, node }: Fork): boolean {
  return kind === "restart" && node === undefined;
}

/** After an upgrade that rewired it, a node may have messages to take from a node that is no longer before it. */
function needsRowsOf(cleared: ReadonlySet<PlanNode>, { nodes }: Plan, node: PlanNode, head: Head): boolean {
  const isDone = head.end !== undefined && !hasFailed(head);
  const isNeeded = ({ through }: MessageRange): boolean =>
    node.passed !== undefined || (!isDone && through > head.cursor);
  return node.inputs.some(({ earlier }) =>
    earlier.some((range) => cleared.has(nodes[range.node] as PlanNode) && isNeeded(range)),
  );
}

/** `alsoCleared` are cleared whatever the fork. */
export function planFork(
  workflow: CompiledWorkflow,
  heads: readonly NodeHead[],
  fork: Fork,
  alsoCleared: readonly PlanNode[] = [],
): ForkPlan {
  const headOf = (node: PlanNode): Head => (heads[node.index] as NodeHead).head;
  const unabsorbed = unabsorbedFailures(workflow.plan, (node) => hasFailed(headOf(node)));
  const cleared = new Set<PlanNode>();
  const reopened = new Set<PlanNode>();
  const rewound = new Set<PlanNode>();
  const renewed = new Set<PlanNode>();
  const redone = fork.kind === "redo" ? workflow.plan.nodes[fork.node as number] : undefined;
  const afterRedone = redone ? nodesFrom(redone) : undefined;
  for (const node of workflow.plan.order) {
    const head = headOf(node);
    const parents = node.inputs.map((link) => link.source);
    const isInRedo = afterRedone?.has(node) === true;
    const isNamed = node.index === fork.node || isInRedo;
    const followsReopened = parents.some((parent) => reopened.has(parent));
    const isRestarted = fork.kind === "restart" && (isNamed || fork.node === undefined);
    const tookWithdrawnErrors = node.inputs.some(
      (link) => rewound.has(link.source) && link.carries(ERROR_PORT),
    );
    // What a collector made lacks the messages of the redo, and what came of their errors no longer holds.
    const isOutdated = isInRedo && (workflow.behaviourOf(node).kind === "collector" || tookWithdrawnErrors);
    if (
      isRestarted ||
      isOutdated ||
      alsoCleared.includes(node) ||
      parents.some((parent) => cleared.has(parent)) ||
      (head.pastFailure && followsReopened) ||
      (tookWithdrawnErrors && !wouldRepeatWork(workflow, heads, node, rewound))
    ) {
      cleared.add(node);
    } else if (isInRedo && head.end && !hasFailed(head)) {
      (node === redone ? rewound : renewed).add(node);
    } else if (hasFailed(head) && fork.kind !== "resume") {
      // A failure that a join rule absorbed stays, unless it is the one to retry: others have gone on past it.
      const isOwnFailure = head.end?.status !== "UPSTREAM_FAILED";
      if (isOwnFailure ? isNamed || head.end?.fatal || unabsorbed.has(node) : followsReopened)
        reopened.add(node);
      const isOverBudget = node.policy.failureBudget && head.end?.error?.name === BUDGET_EXCEEDED;
      if (reopened.has(node) && isOverBudget && workflow.behaviourOf(node).kind === "handler") {
        const withThis = new Set([...rewound, node]);
        const isActedOn = ({ carries, target }: Link): boolean =>
          carries(ERROR_PORT) && wouldRepeatWork(workflow, heads, target, withThis);
        (node.policy.onError === "ROUTE" && node.outputs.some(isActedOn) ? renewed : rewound).add(node);
      }
    }
  }
  const { plan } = workflow;
  const stranded = plan.order.filter(
    (node) => !cleared.has(node) && needsRowsOf(cleared, plan, node, headOf(node)),
  );
  return stranded.length > 0
    ? planFork(workflow, heads, fork, [...alsoCleared, ...stranded])
    : { cleared, reopened, rewound, renewed };
}

/** Whether clearing a node, and so those after it, would repeat a side effect, wait or child for a good message. */
function wouldRepeatWork(
  workflow: CompiledWorkflow,
  heads: readonly NodeHead[],
  first: PlanNode,
  rewound: ReadonlySet<PlanNode>,
): boolean {
  const { order, definition } = workflow.plan;
  const isErrorLink = ({ source, target }: Link): boolean =>
    rewound.has(source) &&
    definition.edges.every(
      (edge) => edge.source !== source.id || edge.target !== target.id || edge.sourcePort === ERROR_PORT,
    );
  const getOnlyErrors = new Set<PlanNode>();
  for (const node of order) {
    const { inputs } = node;
    if (inputs.length > 0 && inputs.every((link) => getOnlyErrors.has(link.source) || isErrorLink(link)))
      getOnlyErrors.add(node);
  }
  return [...nodesFrom(first)].some((node) => !getOnlyErrors.has(node) && hasActed(workflow, heads, node));
}

/** Whether a node has had a message for a side effect, a signal or a child. */
export function hasActed(workflow: CompiledWorkflow, heads: readonly NodeHead[], node: PlanNode): boolean {
  const behaviour = workflow.behaviourOf(node);
  if (behaviour.kind !== "handler") return false;
  const { effects, signal, takesSignals, startsChildren } = behaviour;
  return Boolean(effects || signal || takesSignals || startsChildren) && countReceived(node, heads) > 0;
}
