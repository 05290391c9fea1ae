import { offer, oneOf, quote } from "../../../sdk/format/problem.js";
import { childWorkflowIds } from "../../../sdk/format/references.js";
import { currentRevisions } from "../../../sdk/format/revisions.js";
import { type Workflow, withChildren } from "../../../sdk/format/workflow.js";
import { nameOf } from "../terminal/wording.js";

/** The highest revision of each workflow and sub-workflow. */
export function currentWorkflows(workflows: readonly Workflow[]): Workflow[] {
  return currentRevisions(withChildren(workflows));
}

/** The workflow that `--workflow` names or, without it, the only one that is not another's sub-workflow. */
export function pickWorkflow(workflows: readonly Workflow[], name: string | undefined): Workflow {
  const current = currentWorkflows(workflows);
  const exact = current.filter((workflow) => nameOf(workflow) === name);
  const byId = current.filter(({ id }) => id === name);
  const [only, ...others] = name === undefined ? rootsOf(current) : exact.length > 0 ? exact : byId;
  if (only && others.length === 0) return only;
  const names = (only ? [only, ...others] : current).map(nameOf);
  if (name !== undefined && !only)
    throw new Error(`There is no workflow ${quote(name)}${offer(name, names)}`);
  throw new Error(`There are several workflows. Choose one with --workflow: ${oneOf(names.map(quote))}.`);
}

function rootsOf(workflows: readonly Workflow[]): Workflow[] {
  const children = new Set(
    workflows.flatMap(({ id: parent, namespace, definition }) =>
      childWorkflowIds(definition)
        .filter((id) => id !== parent)
        .map((id) => nameOf({ id, namespace })),
    ),
  );
  return workflows.filter((workflow) => !children.has(nameOf(workflow)));
}
