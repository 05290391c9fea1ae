import { type Workflow, withChildren } from "../../../sdk/format/workflow.js";
import { DEPLOY_OUTCOMES, type DeployOutcome, type OutcomeGroup } from "../../../sdk/model/deploy-check.js";
import { oneLine } from "./output.js";
import { count, formatNumber, nameOf } from "./wording.js";

/** What a deploy would do to the unfinished executions of one workflow. */
export interface WorkflowOutcome {
  readonly namespace: string;
  readonly workflowId: string;
  readonly counts: Readonly<Record<DeployOutcome, number>>;
  readonly groups: readonly OutcomeGroup[];
}

const VERBS: Readonly<Record<DeployOutcome, string>> = { STAY: "stay", MOVE: "move", HOLD: "be held" };

const workflowName = ({ namespace, workflowId }: Pick<OutcomeGroup, "namespace" | "workflowId">): string =>
  nameOf({ namespace, id: workflowId });

/** One entry for each of the workflows, and then for each other workflow whose executions would be held. */
export function outcomesByWorkflow(
  workflows: readonly Workflow[],
  groups: readonly OutcomeGroup[],
): WorkflowOutcome[] {
  const shown = [
    ...withChildren(workflows).map(({ namespace, id }) => ({ namespace, workflowId: id })),
    ...groups.filter(({ outcome }) => outcome === "HOLD"),
  ];
  const byName = new Map(shown.map((workflow) => [workflowName(workflow), workflow]));
  return [...byName].map(([name, { namespace, workflowId }]) => {
    const own = groups.filter((group) => workflowName(group) === name).sort((a, b) => b.count - a.count);
    const having = (outcome: DeployOutcome): OutcomeGroup[] =>
      own.filter((group) => group.outcome === outcome);
    const total = (outcome: DeployOutcome): number =>
      having(outcome).reduce((sum, group) => sum + group.count, 0);
    return {
      namespace,
      workflowId,
      counts: { STAY: total("STAY"), MOVE: total("MOVE"), HOLD: total("HOLD") },
      groups: DEPLOY_OUTCOMES.flatMap(having),
    };
  });
}

/** A heading, and a line for each group. `auxiliary` says whether the deploy has happened. */
export function formatOutcome(workflow: WorkflowOutcome, auxiliary: "would" | "will"): string {
  const { STAY, MOVE, HOLD } = workflow.counts;
  const lines = workflow.groups.map(({ count, outcome, reason, executionId }) => {
    const example = outcome === "HOLD" ? `, such as ${executionId}` : "";
    return `  ${formatNumber(count)} ${auxiliary} ${VERBS[outcome]}${example}: ${oneLine(reason)}`;
  });
  const heading = `${oneLine(workflowName(workflow))}: ${count(STAY + MOVE + HOLD, "unfinished execution")}`;
  return [heading, ...lines].join("\n");
}
