import { isDeepStrictEqual } from "node:util";
import type { WorkflowDefinition } from "../../../sdk/format/definition.js";
import { configsOfType } from "../../../sdk/format/graph.js";
import { isSameSchema } from "../../../sdk/format/same-schema.js";
import type { Database } from "../../store/database.js";
import {
  insertDefinition,
  type NewDefinition,
  readByVersion,
  updateDefinition,
} from "../../store/definitions.js";
import type { CallerSchemas } from "../../store/schema.js";

type Graph = Pick<NewDefinition, "version" | "definition" | "schemas">;

const NO_SCHEMAS: CallerSchemas = { input: null, signals: {} };

function childRevisions({ nodes }: WorkflowDefinition): unknown[] {
  return nodes.flatMap((node) => configsOfType(node, "SUB_WORKFLOW")).map(({ revision }) => revision);
}

/**
 * The version hash leaves out the schemas, and whether a parent names revision 1 of its child or none. An execution
 * must move for a change to those too, so that its stored values are checked.
 */
export function isSameGraph(stored: Graph, { version, definition, schemas }: Graph): boolean {
  const asOneSchema = ({ input, signals }: CallerSchemas = NO_SCHEMAS): unknown => [
    input,
    { properties: signals },
  ];
  return (
    stored.version === version &&
    isDeepStrictEqual(childRevisions(stored.definition), childRevisions(definition)) &&
    (schemas === undefined || isSameSchema(asOneSchema(stored.schemas), asOneSchema(schemas)))
  );
}

/** Stores a graph, or brings the descriptions of the stored one up to date. Returns its id. */
export async function storeGraph(tx: Database, row: NewDefinition, changeCount: number): Promise<number> {
  const known = (await readByVersion(tx, row)).findLast(
    (each) => each.isTemporary === row.isTemporary && isSameGraph(each, row),
  );
  const { definition, schemas = known?.schemas ?? NO_SCHEMAS } = row;
  if (!known) return insertDefinition(tx, { ...row, schemas, changeCount });
  if (JSON.stringify([definition, schemas]) !== JSON.stringify([known.definition, known.schemas]))
    await updateDefinition(tx, known.id, { definition, schemas, changeCount });
  return known.id;
}
