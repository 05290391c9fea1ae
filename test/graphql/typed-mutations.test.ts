import fc from "fast-check";
import { buildSchema, type GraphQLInputObjectType, validateSchema } from "graphql";
import { type Workflow, workflow } from "millrace";
import { expect, test } from "vitest";
import { z } from "zod";
import { printSdl } from "../../server/graphql/sdl.js";
import { mayUseTypedMutations } from "../../server/graphql/typed/mutations.js";

const taking = (id: string, input: z.ZodType, namespace = "default") =>
  workflow({ id, namespace, input }, (start) => start.map("same", () => 1));

const schemaOf = (...workflows: Workflow[]) => buildSchema(printSdl(workflows));

function mutationsOf(...workflows: Workflow[]) {
  const core = schemaOf().getMutationType()?.getFields() ?? {};
  const fields = Object.values(
    schemaOf(...workflows)
      .getMutationType()
      ?.getFields() ?? {},
  );
  return Object.fromEntries(
    fields
      .filter(({ name }) => !(name in core))
      .map(({ name, args }) => [
        name,
        String(args.find(({ name }) => name === "input" || name === "data")?.type),
      ]),
  );
}

const plain = z.object({ sku: z.string() });

test("a workflow gets a mutation to start it and one for each signal that has a schema", () => {
  const order = workflow({ id: "order", input: plain, signals: { approval: plain, nudge: null } }, (start) =>
    start.waitForSignal("manager", "approval").waitForSignal("again", "nudge"),
  );
  expect(mutationsOf(order)).toEqual({
    startOrder: "OrderInput!",
    signalOrderApproval: "OrderApprovalData!",
  });
});

test("the input can be left out where the schema is optional or has a default", () => {
  const workflows = [taking("optional", plain.optional()), taking("preset", plain.default({ sku: "A" }))];
  expect(mutationsOf(...workflows)).toEqual({ startOptional: "OptionalInput", startPreset: "PresetInput" });
});

test("a workflow whose schema says nothing gets none", () => {
  const bare = workflow({ id: "bare" }, (start) => start.map("same", () => 1));
  expect(mutationsOf(bare, taking("opaque", z.custom()))).toEqual({});
});

test("each shape gets the nearest GraphQL type, and JSON where there is none", () => {
  const tree = z.object({
    get children() {
      return z.array(tree);
    },
  });
  const input = z.object({
    text: z.string(),
    optional: z.string().optional(),
    nullable: z.number().nullable(),
    defaulted: z.boolean().default(true),
    small: z.int().min(0).max(100),
    large: z.int(),
    size: z.enum(["small", "large"]),
    region: z.enum(["eu-west", "true"]),
    lines: z.array(plain),
    record: z.record(z.string(), z.number()),
    loose: z.looseObject({ known: z.string() }),
    union: z.union([z.string(), z.number()]),
    tuple: z.tuple([z.string(), z.number()]),
    headers: z.object({ "content-type": z.string() }),
    inherited: z.object({ constructor: z.string().optional() }),
    empty: z.object({}),
    anything: z.unknown(),
    tree,
  });
  const fields = (schemaOf(taking("all", input)).getType("AllInput") as GraphQLInputObjectType).getFields();
  expect(Object.fromEntries(Object.values(fields).map(({ name, type }) => [name, String(type)]))).toEqual({
    text: "String!",
    optional: "String",
    nullable: "Float",
    defaulted: "Boolean",
    small: "Int!",
    large: "SafeInt!",
    size: "AllInputSize!",
    region: "String!",
    lines: "[AllInputLinesItem!]!",
    record: "JSON!",
    loose: "JSON!",
    union: "JSON",
    tuple: "JSON!",
    headers: "JSON!",
    inherited: "JSON!",
    empty: "JSON!",
    anything: "JSON",
    tree: "AllInputTree!",
  });
});

test("in a clash no workflow keeps the plain name, whichever was loaded first", () => {
  const [dashed, scored] = [taking("order-item", plain), taking("order_item", plain)];
  const names = Object.keys(mutationsOf(dashed, scored));
  expect(names).toEqual([
    expect.stringMatching(/^startOrderItem_\w{8}$/),
    expect.stringMatching(/^startOrderItem_\w{8}$/),
  ]);
  expect(printSdl([scored, dashed])).toBe(printSdl([dashed, scored]));
});

test("a namespace is part of the name, and a type never takes one of the core's names", () => {
  expect(mutationsOf(taking("order", plain, "shop"), taking("limits", plain), taking("2fa", plain))).toEqual({
    startShopOrder: "ShopOrderInput!",
    startLimits: "LimitsInput2!",
    start2fa: "Workflow2faInput!",
  });
});

test("any ids, field names and descriptions give a valid schema with a mutation for each workflow", () => {
  const id = fc
    .string({ unit: fc.constantFrom(..."aA1_- é注"), minLength: 1, maxLength: 3 })
    .filter((id) => id.trim() !== "");
  const word = fc.oneof(
    fc.constantFrom("a", "A", "__a", "null", "Item", '"""'),
    fc.string({ unit: "grapheme" }),
  );
  fc.assert(
    fc.property(fc.uniqueArray(id, { maxLength: 6 }), word, word, (ids, key, text) => {
      const input = z.object({
        [key]: z.object({ value: z.enum([text]).describe(text) }),
        a: z.array(plain),
      });
      const workflows = ids.map((id) => taking(id, input));
      expect(validateSchema(schemaOf(...workflows))).toEqual([]);
      expect(Object.keys(mutationsOf(...workflows))).toHaveLength(ids.length);
    }),
    { seed: 5, numRuns: 25 },
  );
});

test.each([
  ["mutation { startOrder }", true],
  ["mutation { startAt # The workflow `at`.\n (input: {}) { id } }", true],
  ["mutation { signalSchemas_1c9e04b7 { outcome } }", true],
  ["{ __schema { types { name } } }", true],
  ["{ executions { nodes { startAt } pageInfo { startCursor } } workflows { signalSchemas } }", false],
  ['mutation { signalByKey(workflowId: "a", key: "b", name: "c") { outcome } }', false],
])("whether %j needs the typed mutations: %s", (source, isNeeded) => {
  expect(mayUseTypedMutations(source)).toBe(isNeeded);
});
