import { buildSchema, type GraphQLNamedType, isEnumType, isObjectType, parse, validate } from "graphql";
import { expect, test } from "vitest";
import { printSdl } from "../../server/graphql/sdl.js";

const schema = buildSchema(printSdl());

interface Described {
  name: string;
  description?: string | null;
  args?: readonly Described[];
}

function partsOf(type: GraphQLNamedType): Described[] {
  if (isEnumType(type)) return [...type.getValues()];
  return "getFields" in type ? Object.values(type.getFields()) : [];
}

test("the committed SDL is the server's schema", async () => {
  const header =
    "# biome-ignore-all format: written by test/graphql/schema.test.ts; update it with vitest -u\n\n";
  await expect(header + printSdl()).toMatchFileSnapshot("../../docs/schema.graphql");
});

test("every type, field, argument and value is described", () => {
  const undescribed = Object.values(schema.getTypeMap())
    .filter(({ name }) => !name.startsWith("__"))
    .flatMap((type) =>
      [type, ...partsOf(type).flatMap((part) => [part, ...(part.args ?? [])])]
        .filter(({ description }) => !description)
        .map(({ name }) => `${type.name}.${name}`),
    );
  expect(undescribed).toEqual([]);
});

test("one selection can hold every field of every kind of event without an alias", () => {
  const kinds = Object.values(schema.getTypeMap())
    .filter(isObjectType)
    .filter((type) => type.getInterfaces().some(({ name }) => name === "Event"));
  const fragments = kinds.map((kind) => {
    const fields = Object.values(kind.getFields()).map(({ name, type }) =>
      /Failure|Message|LogLine/.test(String(type)) ? `${name} { __typename }` : name,
    );
    return `... on ${kind.name} { ${fields.join(" ")} }`;
  });
  expect(kinds.length).toBeGreaterThan(10);
  expect(
    validate(schema, parse(`subscription { events(executionId: "x") { ${fragments.join(" ")} } }`)),
  ).toEqual([]);
});
