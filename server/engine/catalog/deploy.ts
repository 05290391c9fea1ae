import { setTimeout as sleep } from "node:timers/promises";
import { type Definitions, readDefinitions } from "../../../sdk/format/bundle.js";
import type { Problem, WorkflowDefinition } from "../../../sdk/format/definition.js";
import { checkId } from "../../../sdk/format/id.js";
import { isRecord } from "../../../sdk/format/json.js";
import { InvalidWorkflowError, quote } from "../../../sdk/format/problem.js";
import { functionNames } from "../../../sdk/format/references.js";
import { jsonSchemaOf } from "../../../sdk/format/schema.js";
import { validateWorkflow } from "../../../sdk/format/validate.js";
import { versionOf } from "../../../sdk/format/version.js";
import { DEFAULT_NAMESPACE, type Workflow, withChildren } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Limits } from "../../../sdk/model/limits.js";
import { type NewDefinition, storeDefinitions, storeLimits } from "../../store/definitions.js";
import { countServersBehind } from "../../store/servers.js";
import { commandRows } from "../command-record.js";
import { checkLimits } from "../control/limits.js";
import type { Core } from "../core.js";
import type { Sender } from "../operations.js";
import { findWorkflow } from "../views/workflows.js";
import { nameOf, revisionNameOf } from "./catalog.js";

const PEERS_WAIT_MS = 2000;
const PEERS_POLL_MS = 20;

function problemsOf(
  core: Core,
  namespace: string,
  definition: unknown,
  companions: readonly unknown[],
): Problem[] {
  const hasWorkflow = (id: string): boolean =>
    core.catalog.current(namespace, id) !== undefined ||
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
  core: Core,
  value: unknown,
  asked: string | undefined,
): Definitions & { namespace: string; problems: readonly Problem[] } {
  try {
    const { definitions, namespace: named } = readDefinitions(value);
    const namespace = asked ?? named ?? DEFAULT_NAMESPACE;
    const problems = definitions.flatMap((definition) => {
      const found = problemsOf(core, namespace, definition, definitions);
      if (definitions.length === 1 || !isRecord(definition)) return found;
      const workflow = `workflows[${quote(String(definition.workflowId))}]`;
      return found.map((problem) => ({
        ...problem,
        path: problem.path ? `${workflow}.${problem.path}` : workflow,
      }));
    });
    return { definitions, namespace, problems };
  } catch (error) {
    if (!(error instanceof InvalidWorkflowError)) throw error;
    return { definitions: [], namespace: DEFAULT_NAMESPACE, problems: error.problems };
  }
}

export function validate(core: Core, value: unknown, namespace?: string): Problem[] {
  return [...check(core, value, namespace).problems];
}

function rowOf(namespace: string, definition: WorkflowDefinition): NewDefinition {
  return {
    namespace,
    workflowId: definition.workflowId,
    version: versionOf(definition),
    definition,
    functions: functionNames(definition),
    autoResume: definition.autoResume === true,
    current: true,
  };
}

/** Waits for the other servers to read a change, so that the caller's next request sees it wherever it lands. */
export async function publish({ db, upkeep, changes }: Core, revision: number): Promise<void> {
  await upkeep.refresh();
  changes.announceWork();
  const deadline = performance.now() + PEERS_WAIT_MS;
  while (performance.now() < deadline && (await countServersBehind(db, revision)) > 0)
    await sleep(PEERS_POLL_MS);
}

export async function deploy(
  core: Core,
  value: unknown,
  asked?: string,
  sender?: Sender,
): Promise<DeployedWorkflow[]> {
  const { definitions, namespace, problems } = check(core, value, asked);
  if (problems.length > 0) throw invalid(problems);
  const rows = (definitions as WorkflowDefinition[]).map((definition) => rowOf(namespace, definition));
  const commands = rows.flatMap(({ workflowId, version }) =>
    commandRows(core, sender, "deploy", { namespace }, { workflowId, version }),
  );
  await publish(core, await storeDefinitions(core.db, rows, core.clock.now(), commands));
  const deployed = await Promise.all(
    rows.map((row) => findWorkflow(core, row.workflowId, namespace, row.version)),
  );
  return deployed.filter((workflow) => workflow !== null);
}

export async function load(core: Core, roots: readonly Workflow[]): Promise<void> {
  const workflows = withChildren(roots);
  const versions = new Map<string, string>();
  const highest = new Map<string, number>();
  for (const { namespace, id, definition } of workflows) {
    const companions = workflows
      .filter((other) => other.namespace === namespace)
      .map((other) => other.definition);
    const problems = problemsOf(core, namespace, definition, companions);
    if (problems.length > 0) throw invalid(problems, typeof id === "string" ? id : undefined);
    const version = versionOf(definition);
    if ((versions.get(revisionNameOf(namespace, definition)) ?? version) !== version) {
      throw invalid(
        [{ message: "two different workflows have this id; give one another id or revision" }],
        id,
      );
    }
    versions.set(revisionNameOf(namespace, definition), version);
    highest.set(
      nameOf(namespace, id),
      Math.max(highest.get(nameOf(namespace, id)) ?? 0, definition.revision ?? 1),
    );
  }
  const rows = workflows.map(({ namespace, id, definition, inputSchema, signalSchemas }) => ({
    ...rowOf(namespace, definition),
    current: highest.get(nameOf(namespace, id)) === (definition.revision ?? 1),
    schemas: {
      input: inputSchema ? jsonSchemaOf(inputSchema) : null,
      signals: Object.fromEntries([...signalSchemas].map(([name, schema]) => [name, jsonSchemaOf(schema)])),
    },
  }));
  if (rows.length > 0) await storeDefinitions(core.db, rows, core.clock.now());
  for (const [index, workflow] of workflows.entries()) {
    core.catalog.addCode(workflow, rows[index]?.current ? rows[index].version : undefined);
  }
  await core.upkeep.refresh();
  core.changes.announceWork();
}

export async function setLimits(core: Core, limits: Partial<Limits>, sender?: Sender): Promise<Limits> {
  const changed = checkLimits(limits);
  await publish(
    core,
    await storeLimits(core.db, changed, commandRows(core, sender, "setLimits", {}, changed)),
  );
  await core.admission.rounds.request();
  return core.catalog.limits;
}
