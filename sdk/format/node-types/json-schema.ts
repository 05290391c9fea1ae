import { z } from "zod";
import type { JsonObject } from "../json.js";

/** JSON Schema of what may be written for one of the format's schemas. Draft 7 is the one that every editor reads. */
export function toJsonSchema(schema: z.core.$ZodType): JsonObject {
  const { $schema: _, ...described } = z.toJSONSchema(schema, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      // Every Map here comes from `mapOf`, and is written as an object.
      if (zodSchema instanceof z.ZodMap) {
        Object.assign(jsonSchema, {
          type: "object",
          additionalProperties: toJsonSchema(zodSchema.valueType),
        });
      }
      // Bounds that exclude nothing are removed, so that editors do not show them.
      if (jsonSchema.minItems === 0) delete jsonSchema.minItems;
      if (jsonSchema.minProperties === 0) delete jsonSchema.minProperties;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return described as JsonObject;
}
