import { z } from "zod";
import { DEFAULT_PORT } from "../plan.js";
import { engineOptions } from "./engine-options.js";
import { common, NO_EFFECT, nodeType } from "./node-type.js";
import { expressionFault, simpleTestFault } from "./syntax.js";
import { functionReference, port } from "./values.js";

const language = z.enum(["SpEL", "SIMPLE"], {
  error: ({ input }) =>
    input === "REGO" ? 'REGO is not supported; use "SpEL", "SIMPLE" or a function' : undefined,
});

export const filter = nodeType({
  description: "Passes on the messages for which a condition is true.",
  options: z.strictObject({
    ...common,
    condition: z.union([z.string(), functionReference]).describe("Only `true` lets a message pass."),
    engine: z
      .union([language, engineOptions])
      .default("SpEL")
      .describe(
        "The condition's language, or the engine options that any node takes (the language is then SpEL).",
      ),
    strictMode: z
      .boolean()
      .default(true)
      .describe("Whether a failed evaluation is an error, and not a drop."),
    discardPort: port.optional().describe("The port for the other messages, which are otherwise dropped."),
    allowAfterHeavy: z.boolean().optional().meta(NO_EFFECT),
  }),
  ports: ({ discardPort }) => ({ named: [DEFAULT_PORT], diverted: [discardPort] }),
  check({ condition, engine = "SpEL" }) {
    if (typeof condition !== "string") return [];
    if (typeof engine === "string" && engine !== "SpEL" && engine !== "SIMPLE") return [];
    const message = engine === "SIMPLE" ? simpleTestFault(condition) : expressionFault(condition);
    return message ? [{ path: "condition", message }] : [];
  },
});
