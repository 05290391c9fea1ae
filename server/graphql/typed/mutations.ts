import { type GraphQLFieldConfig, GraphQLObjectType, GraphQLSchema, isObjectType } from "graphql";
import { DEFAULT_NAMESPACE } from "../../../sdk/format/workflow.js";
import type { DeployedWorkflow } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Context } from "../context.js";
import { demandExecution } from "../guards.js";
import { coreSchema } from "../schema.js";
import { InputTypes, type Shape } from "./input-types.js";
import { pascalCase, qualified } from "./names.js";

export type DescribedWorkflow = Omit<DeployedWorkflow, "version" | "paused">;
type Field = GraphQLFieldConfig<unknown, Context>;

/** A mutation that one workflow gets: its start or, with `signal`, one of its signals. */
interface Candidate {
  readonly workflow: DescribedWorkflow;
  readonly signal?: string;
  readonly shape: Shape;
  readonly name: string;
}

const coreMutation = (coreSchema.getMutationType() as GraphQLObjectType).toConfig();
const { start, signal } = coreMutation.fields as Record<"start" | "signal", Required<Field>>;

/** The names of the core schema's fields. Some look like a typed mutation's, such as `startAt`. */
const CORE_FIELDS = new Set(
  Object.values(coreSchema.getTypeMap())
    .filter(isObjectType)
    .flatMap((type) => Object.keys(type.getFields())),
);

/** Whether an operation could be affected by the typed mutations. It may return true when it is not. */
export function mayUseTypedMutations(source: string): boolean {
  if (/\b__(?:schema|type)\b/.test(source)) return true;
  for (const [, name = "", next] of source.matchAll(/\b((?:start|signal)[A-Z\d_]\w*)[\s,]*([({@#])?/g)) {
    if (Object.hasOwn(coreMutation.fields, name)) continue;
    // The workflow `at` has the mutation `startAt`. Unlike the core's field, that has arguments or a selection.
    if (!CORE_FIELDS.has(name) || next !== undefined) return true;
  }
  return false;
}

/** The core schema, with `startOrder` and `signalOrderApproval` for each workflow that has such JSON Schemas. */
export function withTypedMutations(workflows: readonly DescribedWorkflow[]): GraphQLSchema {
  const candidates = workflows.flatMap(candidatesOf).sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
  const claims = new Map(Object.keys(coreMutation.fields).map((name) => [name, 1]));
  for (const { name } of candidates) claims.set(name, (claims.get(name) ?? 0) + 1);

  const types = new InputTypes(coreSchema);
  const fields = candidates.map((candidate): [string, Field] => {
    // If names clash, none keeps the plain name, so that the name never changes to mean another workflow.
    const plain = claims.get(candidate.name) === 1;
    const name = plain ? candidate.name : qualified(candidate.name, identityOf(candidate));
    return [
      name,
      candidate.signal === undefined
        ? startField(candidate, name, types)
        : signalField(candidate, name, types),
    ];
  });

  const core = coreSchema.toConfig();
  return new GraphQLSchema({
    ...core,
    types: core.types.filter((type) => type !== core.mutation),
    mutation: new GraphQLObjectType({
      ...coreMutation,
      fields: { ...coreMutation.fields, ...Object.fromEntries(fields) },
    }),
  });
}

function identityOf({ workflow, signal }: Omit<Candidate, "name">): string[] {
  return [workflow.namespace, workflow.id, ...(signal === undefined ? [] : [signal])];
}

function sortKey(candidate: Candidate): string {
  return JSON.stringify(identityOf(candidate));
}

function candidatesOf(workflow: DescribedWorkflow): Candidate[] {
  const signals = Object.entries(workflow.signalSchemas).map(([signal, shape]) => ({
    workflow,
    signal,
    shape,
  }));
  return [{ workflow, signal: undefined, shape: workflow.inputSchema ?? {} }, ...signals]
    .filter(({ shape }) => Object.keys(shape).some((keyword) => keyword !== "$schema"))
    .map((candidate) => {
      const identity = identityOf(candidate);
      const words = identity.slice(workflow.namespace === DEFAULT_NAMESPACE ? 1 : 0).map(pascalCase);
      const name = (candidate.signal === undefined ? "start" : "signal") + words.join("");
      return { ...candidate, name: words.includes("") ? qualified(name, identity) : name };
    });
}

/** `startOrder` takes an `OrderInput`. A type's name must begin with a letter. */
function typeName(mutation: string, suffix: string): string {
  return mutation.replace(/^(start|signal)/, "").replace(/^(?![A-Z])/, "Workflow") + suffix;
}

function startField({ workflow, shape }: Candidate, name: string, types: InputTypes): Field {
  const { workflowId: _, namespace: __, ...options } = start.args;
  const fixed = { workflowId: workflow.id, namespace: workflow.namespace };
  return {
    type: start.type,
    description: workflow.definition.description ?? `Starts the workflow "${workflow.id}".`,
    args: { ...options, input: { ...start.args.input, type: types.of(shape, typeName(name, "Input")) } },
    resolve: (root, values, context, info) => start.resolve(root, { ...values, ...fixed }, context, info),
  };
}

function signalField(
  { workflow, shape, signal: signalName }: Candidate,
  name: string,
  types: InputTypes,
): Field {
  const { name: _, ...options } = signal.args;
  return {
    type: signal.type,
    description: `Sends the signal "${signalName}" to an execution of "${workflow.id}".`,
    args: { ...options, data: { ...signal.args.data, type: types.of(shape, typeName(name, "Data")) } },
    resolve: async (root, values, context, info) => {
      const { id, namespace, workflowId } = await demandExecution(
        context,
        values.executionId,
        "signal",
        signalName,
      );
      if (namespace !== workflow.namespace || workflowId !== workflow.id) {
        throw new MillraceError("BAD_INPUT", `Execution ${id} is not one of the workflow "${workflow.id}".`);
      }
      return signal.resolve(root, { ...values, name: signalName }, context, info);
    },
  };
}
