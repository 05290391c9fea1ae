import { DEFAULT_MAX_MESSAGE_BYTES } from "../../../sdk/format/limits.js";
import { type Workflow, withChildren } from "../../../sdk/format/workflow.js";
import type {
  DeployCheckPage,
  OutcomeGroup,
  ProposedWorkflow,
  UncheckedMove,
} from "../../../sdk/model/deploy-check.js";
import { schemasOf } from "../catalog/load.js";
import { mergeGroups } from "./check-deploy.js";
import { checkStoredValues } from "./stored-values.js";

/** An engine's operations, or a client of a server. */
export interface DeployChecker {
  checkDeploy(workflows: readonly ProposedWorkflow[], after?: string): Promise<DeployCheckPage>;
}

/** What would become of all unfinished executions if these workflows were deployed. Their schemas run here. */
export async function checkWorkflows(
  checker: DeployChecker,
  roots: readonly Workflow[],
): Promise<OutcomeGroup[]> {
  const workflows = withChildren(roots);
  const proposed = workflows.map((workflow) => {
    const { input, signals } = schemasOf(workflow);
    return {
      namespace: workflow.namespace,
      definition: workflow.definition,
      inputSchema: input,
      signalSchemas: signals,
    };
  });
  const check = async ({ group, workflow, values }: UncheckedMove): Promise<OutcomeGroup> => {
    const { refusal, misfit } = await checkStoredValues(
      workflows[workflow] as Workflow,
      values,
      DEFAULT_MAX_MESSAGE_BYTES,
    );
    const reason = refusal ?? misfit;
    return reason ? { ...group, outcome: "HOLD", reason } : group;
  };
  let groups: OutcomeGroup[] = [];
  let after: string | undefined;
  do {
    const page = await checker.checkDeploy(proposed, after);
    groups = mergeGroups([...groups, ...page.groups, ...(await Promise.all(page.unchecked.map(check)))]);
    after = page.next ?? undefined;
  } while (after !== undefined);
  return groups;
}
