import { limitingParts } from "../../../sdk/expression/compiled-parts.js";
import { type Definitions, readDefinitions } from "../../../sdk/format/bundle.js";
import type { Problem, WorkflowDefinition } from "../../../sdk/format/definition.js";
import { checkId } from "../../../sdk/format/id.js";
import { isRecord } from "../../../sdk/format/json.js";
import { InvalidWorkflowError, quote } from "../../../sdk/format/problem.js";
import { functionNames } from "../../../sdk/format/references.js";
import { clashFinder } from "../../../sdk/format/revisions.js";
import { findLimitClashes, limitRulesOf } from "../../../sdk/format/shared-limits.js";
import { validateWorkflow } from "../../../sdk/format/validate.js";
import { versionOf } from "../../../sdk/format/version.js";
import { DEFAULT_NAMESPACE, type Workflow } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import type { Sender } from "../../../sdk/model/commands.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { insertCommands } from "../../store/commands.js";
import { transaction } from "../../store/database.js";
import { countChange, type NewDefinition } from "../../store/definitions.js";
import { commandRows } from "../base/command-rows.js";
import type { Services } from "../base/services.js";
import { updateCurrentVersions } from "./current-version.js";
import { type PublishDeps, publish } from "./publish.js";
import { storeGraph } from "./store-graph.js";
import { findWorkflow } from "./workflows.js";

type Deps = Pick<Services, "clock" | "newId"> & PublishDeps;

function problemsOf(
  deps: Pick<Deps, "catalog">,
  namespace: string,
  definition: unknown,
  companions: readonly unknown[],
): Problem[] {
  const hasWorkflow = (id: string): boolean =>
    deps.catalog.current({ namespace, workflowId: id }) !== undefined ||
    companions.some((companion) => isRecord(companion) && companion.workflowId === id);
  const fault = checkId("The namespace", namespace);
  return [...(fault ? [{ message: fault }] : []), ...validateWorkflow(definition, { hasWorkflow })];
}

function invalid(problems: readonly Problem[], workflowId?: string): MillraceError {
  return new MillraceError("INVALID_WORKFLOW", new InvalidWorkflowError(problems, workflowId).message, {
    problems,
  });
}

function check(
  deps: Deps,
  value: unknown,
  asked: string | undefined,
): Definitions & { namespace: string; problems: readonly Problem[] } {
  try {
    const { definitions, namespace: named } = readDefinitions(value);
    const namespace = asked ?? named ?? DEFAULT_NAMESPACE;
    const problemsOfOne = (definition: unknown): Problem[] => {
      const found = problemsOf(deps, namespace, definition, definitions);
      if (definitions.length === 1 || !isRecord(definition)) return found;
      const workflow = `workflows[${quote(String(definition.workflowId))}]`;
      return found.map((problem) => ({
        ...problem,
        path: problem.path ? `${workflow}.${problem.path}` : workflow,
      }));
    };
    // A bundle is checked in one turn of the event loop, so its workflows share one limit.
    const problems = limitingParts(() => definitions.flatMap(problemsOfOne));
    const clashes = problems.length > 0 ? [] : findLimitClashes(definitions as WorkflowDefinition[]);
    return { definitions, namespace, problems: [...problems, ...clashes] };
  } catch (error) {
    if (!(error instanceof InvalidWorkflowError)) throw error;
    return { definitions: [], namespace: DEFAULT_NAMESPACE, problems: error.problems };
  }
}

export function validate(deps: Deps, value: unknown, namespace?: string): Problem[] {
  return [...check(deps, value, namespace).problems];
}

export function rowOf(namespace: string, definition: WorkflowDefinition): NewDefinition {
  const limitRules = limitRulesOf(definition);
  return {
    namespace,
    workflowId: definition.workflowId,
    version: versionOf(definition),
    definition,
    functions: functionNames(definition),
    autoResume: definition.autoResume === true,
    revision: definition.revision ?? 1,
    isTemporary: false,
    hasSchedules: Boolean(definition.schedules?.length),
    limitRules: limitRules.length > 0 ? limitRules : null,
  };
}

export async function deploy(
  deps: Deps,
  value: unknown,
  asked?: string,
  sender?: Sender,
): Promise<DeployedWorkflow[]> {
  const { definitions, namespace, problems } = check(deps, value, asked);
  if (problems.length > 0) throw invalid(problems);
  const rows = (definitions as WorkflowDefinition[]).map((definition) => rowOf(namespace, definition));
  const commands = rows.flatMap(({ workflowId, version }) =>
    commandRows(deps, sender, "deploy", { namespace }, { workflowId, version }),
  );
  const stored = await transaction(deps.db, async (tx) => {
    const changeCount = await countChange(tx);
    await insertCommands(tx, commands);
    const definitionIds: number[] = [];
    for (const row of rows) definitionIds.push(await storeGraph(tx, row, changeCount));
    await updateCurrentVersions(tx, { changeCount, now: deps.clock.now(), definitionIds, source: "deploy" });
    return changeCount;
  });
  await publish(deps, stored);
  const deployed = await Promise.all(
    rows.map((row) => findWorkflow(deps, row.workflowId, namespace, row.version)),
  );
  return deployed.filter((workflow) => workflow !== null);
}

/** Throws if the highest revisions of these valid workflows declare a shared limit in different ways. Later ones replace earlier. */
export function requireSameLimits(
  workflows: readonly Pick<Workflow, "namespace" | "id" | "definition">[],
): void {
  const inOrder = workflows.toSorted((a, b) => (a.definition.revision ?? 1) - (b.definition.revision ?? 1));
  const current = new Map(inOrder.map(({ namespace, id, definition }) => [`${namespace}/${id}`, definition]));
  const problems = findLimitClashes([...current.values()]);
  if (problems.length > 0) throw invalid(problems);
}

/** Throws unless the workflows are valid, each alone and all together. */
export function requireValid(
  deps: Pick<Deps, "catalog">,
  workflows: readonly Pick<Workflow, "namespace" | "id" | "definition">[],
): void {
  const findClash = clashFinder<(typeof workflows)[number]>(
    (a, b) => versionOf(a.definition) === versionOf(b.definition),
  );
  for (const workflow of workflows) {
    const { namespace, id, definition } = workflow;
    const companions = workflows
      .filter((other) => other.namespace === namespace)
      .map((other) => other.definition);
    const problems = problemsOf(deps, namespace, definition, companions);
    if (problems.length > 0) throw invalid(problems, typeof id === "string" ? id : undefined);
    if (findClash(workflow)) {
      throw invalid(
        [{ message: "two different workflows have this id; give one another id or revision" }],
        id,
      );
    }
  }
}
