import type { JsonObject } from "./json.js";
import { ACTION_TYPES, action } from "./node-types/action.js";
import { engineOptions } from "./node-types/engine-options.js";
import { nodeTypes, nodeTypesByName } from "./node-types/index.js";
import { toJsonSchema } from "./node-types/json-schema.js";
import { canBeLooped } from "./node-types/loop.js";
import type { NodeType } from "./node-types/node-type.js";
import { bundleSchema, nodeSchema, workflowSchema } from "./workflow-schema.js";

type NamedTypes = readonly (readonly [string, NodeType])[];

const ref = (name: string): JsonObject => ({ $ref: `#/definitions/${name}` });
const propertiesOf = (schema: JsonObject): Record<string, JsonObject> =>
  schema.properties as Record<string, JsonObject>;

/** JSON Schema of a workflow file, for editors. It covers shapes and options; only the validator knows the graph. */
export function formatJsonSchema(): JsonObject {
  const types = [...nodeTypesByName];
  const targets = types.filter(([, type]) => canBeLooped(type));
  const engine = toJsonSchema(engineOptions);
  const configs = types.map(([name, type]) => {
    const options = toJsonSchema(type.options);
    const { engine: own, targetPluginId, undo } = propertiesOf(options);
    const withEngine = own?.properties ? withProperty(options, "engine", ref("engine")) : options;
    const shared = undo ? withAction(withEngine, "undo") : withEngine;
    return [name, targetPluginId ? chosenBy(shared, "targetPluginId", "targetConfig", targets) : shared];
  });
  const workflow = withAction(extend(toJsonSchema(workflowSchema), "nodes", { items: ref("node") }), "onEnd");
  const actionTypes = ACTION_TYPES.map((name) => [name, nodeTypes[name]] as const);
  const bundle = extend(toJsonSchema(bundleSchema), "workflows", { additionalProperties: ref("workflow") });
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Millrace workflow",
    description: "One workflow, or a bundle of them.",
    type: "object",
    ...when({ required: ["workflows"] }, bundle),
    else: { allOf: [ref("workflow")], required: ["workflowId"] },
    definitions: {
      // In a bundle a workflow's key is its id.
      workflow: { ...workflow, required: ["nodes", "edges"] },
      node: chosenBy(toJsonSchema(nodeSchema), "type", "config", types),
      engine,
      action: chosenBy(toJsonSchema(action), "type", "config", actionTypes),
      ...Object.fromEntries(configs),
    },
  };
}

/** Makes `typeKey` one of `types`, and `configKey` that type's options. */
function chosenBy(schema: JsonObject, typeKey: string, configKey: string, types: NamedTypes): JsonObject {
  const choices = { enum: types.map(([name]) => name) };
  const needsConfig = ({ options }: NodeType): boolean => {
    const { required, anyOf } = toJsonSchema(options);
    return (required ?? anyOf) !== undefined;
  };
  const allOf = types.map(([name, type]) =>
    when(
      { properties: { [typeKey]: { const: name } }, required: [typeKey] },
      {
        properties: { [configKey]: ref(name) },
        ...(needsConfig(type) && { required: [configKey] }),
      },
    ),
  );
  return { ...extend(schema, typeKey, choices), allOf };
}

function withAction(schema: JsonObject, key: string): JsonObject {
  const description = propertiesOf(schema)[key]?.description as string;
  return withProperty(schema, key, { description, allOf: [ref("action")] });
}

function when(condition: JsonObject, consequence: JsonObject): JsonObject {
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword
  return { if: condition, then: consequence };
}

function extend(schema: JsonObject, key: string, added: JsonObject): JsonObject {
  return withProperty(schema, key, { ...propertiesOf(schema)[key], ...added });
}

function withProperty(schema: JsonObject, key: string, property: JsonObject): JsonObject {
  return { ...schema, properties: { ...propertiesOf(schema), [key]: property } };
}
