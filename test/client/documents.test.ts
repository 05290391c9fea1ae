import { buildSchema, parse, validate } from "graphql";
import { expect, test, vi } from "vitest";
import "../../sdk/client/index.js";
import { printSdl } from "../../server/graphql/sdl.js";

const documents = vi.hoisted((): string[] => []);

// The client prepares each of its documents with `field` when it is imported, so this also records any new one.
vi.mock(import("../../sdk/client/graphql/field.js"), async (importOriginal) => {
  const original = await importOriginal();
  const field: typeof original.field = (...parameters) => {
    const prepared = original.field(...parameters);
    documents.push(prepared({}).query);
    return prepared;
  };
  return { ...original, field };
});

test("every GraphQL document of the client is valid against the schema", () => {
  const schema = buildSchema(printSdl());
  const problems = documents.flatMap((document) =>
    validate(schema, parse(document)).map(({ message }) => ({ message, document })),
  );
  expect(problems).toEqual([]);
  expect(new Set(documents.map((document) => document.split(" ")[0]))).toEqual(
    new Set(["query", "mutation", "subscription"]),
  );
});
