import { z } from "zod";
import { isFunctionReference } from "../definition.js";
import { isRecord } from "../json.js";
import { common, nodeType } from "./node-type.js";
import { checkSources, expressionFault, templateFault } from "./syntax.js";
import { functionReference, mapOf } from "./values.js";

const written = z.strictObject({
  ...common,
  mode: z
    .enum(["PROJECTION", "TEMPLATE"], {
      error: ({ input }) =>
        input === "SCRIPT"
          ? "SCRIPT is not supported; write the code as a TypeScript function in a STEP"
          : undefined,
    })
    .describe("Whether `mapping` holds expressions, or text with {{payload.x}} in it."),
  mapping: z
    .union([functionReference, z.string(), mapOf(z.union([z.string(), functionReference]))])
    .describe(
      "From target field (dots nest) to expression or template; or one template; or one pure function.",
    ),
  dropOriginal: z.boolean().default(true).describe("When off, the fields are laid over the payload."),
  strictMode: z.boolean().default(true).describe("When off, a field that fails or is null is left out."),
});

export const mapper = nodeType({
  description: "Gives each message a new payload, made from expressions, a template or a pure function.",
  options: written,
  check({ mode, mapping }) {
    if (mode !== "PROJECTION" && mode !== "TEMPLATE") return [];
    if (typeof mapping === "string") {
      const message =
        mode === "TEMPLATE"
          ? templateFault(mapping)
          : "must be an object from field to expression in PROJECTION mode";
      return message ? [{ path: "mapping", message }] : [];
    }
    if (!isRecord(mapping) || isFunctionReference(mapping)) return [];
    const faultOf = mode === "TEMPLATE" ? templateFault : expressionFault;
    return checkSources("mapping", Object.entries(mapping), faultOf);
  },
});
