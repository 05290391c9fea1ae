import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Problem, WorkflowDefinition } from "../format/definition.js";
import { checkId } from "../format/id.js";
import { signalNamesIn } from "../format/node-types/wait-for-signal.js";
import { didYouMean, quote } from "../format/problem.js";
import { validateWorkflow } from "../format/validate.js";
import { DEFAULT_NAMESPACE, type Workflow, type WorkflowFunction } from "../format/workflow.js";
import { type CallSite, invalidWorkflow } from "./call-site.js";
import { blaming } from "./create-stream.js";
import type { DraftGraph, DraftNode } from "./draft-graph.js";
import { withReferences } from "./function-references.js";
import { actionConfig, debounceConfig, milliseconds } from "./policy-config.js";
import type { WorkflowOptions } from "./workflow-options.js";

/** Writes a finished graph in the DAG format, or throws all its problems, each with the line that caused it. */
export function compile(graph: DraftGraph, options: WorkflowOptions, site: CallSite): Workflow {
  const {
    id,
    namespace = DEFAULT_NAMESPACE,
    input,
    signals = {},
    progress,
    deadline,
    debounce,
    onEnd,
    ...settings
  } = options;
  const functions = new Map<string, WorkflowFunction>();
  const prefix = `${id}/${options.revision ?? 1}`;
  const header = {
    workflowId: id,
    deadlineMs: blaming(graph, site, undefined, () => milliseconds(deadline)),
    debounce: blaming(graph, site, undefined, () => debounce && debounceConfig(debounce)),
    onEnd: onEnd === undefined ? undefined : actionConfig(onEnd),
    ...settings,
  };
  const calls = [...graph.nodes.values()];
  const nodes = calls.map(({ id: nodeId, type, config }) => {
    const written = withReferences(config, `${prefix}/${nodeId}`, functions) as object;
    return Object.keys(written).length > 0 ? { nodeId, type, config: written } : { nodeId, type };
  });
  const definition = {
    ...(withReferences(header, `${prefix}/$workflow`, functions) as typeof header),
    nodes,
    edges: graph.edges,
  } as WorkflowDefinition;

  const problems = [
    ...optionProblems(options),
    ...undeclaredSignals(calls, Object.keys(signals)),
    ...validateWorkflow(definition),
  ];
  const siteOf = ({ nodeId }: Problem): CallSite => graph.nodes.get(nodeId as string)?.site ?? site;
  const mistakes = [...graph.mistakes, ...problems.map((problem) => ({ ...problem, site: siteOf(problem) }))];
  if (mistakes.length > 0) throw invalidWorkflow(id, mistakes);

  return {
    id,
    namespace,
    definition,
    functions,
    inputSchema: input,
    progressSchema: progress,
    signalSchemas: new Map(
      Object.entries(signals).flatMap(([name, schema]) => (schema ? [[name, schema]] : [])),
    ),
    children: [...new Set(calls.flatMap(({ child }) => child ?? []))],
  };
}

/** Checks the options that are not part of the definition, which the validator therefore does not see. */
function optionProblems({
  namespace = DEFAULT_NAMESPACE,
  input,
  progress,
  signals = {},
}: WorkflowOptions): Problem[] {
  const schemas = [
    ["input", input] as const,
    ["progress", progress] as const,
    ...Object.entries(signals).map(([name, schema]) => [`signals.${name}`, schema] as const),
  ];
  const problems: Problem[] = schemas
    .filter(([, schema]) => schema !== undefined && schema !== null && !isStandardSchema(schema))
    .map(([path]) => ({ path, message: "must be a Standard Schema, such as one from Zod or Valibot" }));
  const message = checkId("The namespace", namespace);
  return message ? [{ message }, ...problems] : problems;
}

function isStandardSchema(schema: unknown): boolean {
  return typeof (schema as Partial<StandardSchemaV1>)["~standard"]?.validate === "function";
}

function undeclaredSignals(nodes: readonly DraftNode[], declared: readonly string[]): Problem[] {
  return nodes.flatMap(({ id, type, config }) => {
    if (type !== "WAIT_FOR_SIGNAL" && type !== "WAIT_FOR_ANY" && type !== "TAKE_SIGNALS") return [];
    return signalNamesIn(config)
      .filter((name) => !declared.includes(name))
      .map((name) => ({
        nodeId: id,
        path: type === "WAIT_FOR_ANY" ? "config.signals" : "config.signal",
        message: `${quote(name)} is not among the workflow's signals${didYouMean(name, declared)}`,
      }));
  });
}
