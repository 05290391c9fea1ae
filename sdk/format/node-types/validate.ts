import { z } from "zod";
import { DEFAULT_PORT } from "../plan.js";
import { common, nodeType, requires } from "./node-type.js";
import { listOf, mapOf } from "./values.js";

export const INVALID_PORT = "invalid";

export const validate = nodeType({
  description: "Checks each payload's fields, and sets a bad message aside on the port `invalid`.",
  options: z.strictObject({
    ...common,
    required: listOf(z.string()).optional().describe("Fields that must be there and not null."),
    types: mapOf(z.enum(["string", "number", "boolean", "object", "array"]))
      .optional()
      .describe("From field to the type that it must have when it is there."),
  }),
  ports: () => ({ named: [DEFAULT_PORT], setAside: [INVALID_PORT], mustBeWired: [INVALID_PORT] }),
  check: (config) =>
    config.types === undefined ? requires(config, "required", 'unless "types" is given') : [],
});
