import { printSchema } from "graphql";
import { currentRevisions } from "../../sdk/format/revisions.js";
import { jsonSchemaOf } from "../../sdk/format/schema.js";
import { type Workflow, withChildren } from "../../sdk/format/workflow.js";
import { type DescribedWorkflow, withTypedMutations } from "./typed/mutations.js";

function describe({ id, namespace, definition, inputSchema, signalSchemas }: Workflow): DescribedWorkflow {
  return {
    id,
    namespace,
    definition,
    inputSchema: inputSchema ? jsonSchemaOf(inputSchema) : null,
    signalSchemas: Object.fromEntries(
      Array.from(signalSchemas, ([name, schema]) => [name, jsonSchemaOf(schema)]),
    ),
  };
}

/** The schema that a server with these workflows shows to a caller who may see them all. */
export function printSdl(workflows: readonly Workflow[] = []): string {
  const current = currentRevisions(withChildren(workflows));
  return `${printSchema(withTypedMutations(current.map(describe)))}\n`;
}
