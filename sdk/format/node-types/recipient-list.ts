import { z } from "zod";
import { common, evaluationFailure, nodeType, parallel, requires } from "./node-type.js";
import { type Expression, expression } from "./syntax.js";
import { listOf, port } from "./values.js";

const SOURCES = new Map<unknown, string>([
  ["DYNAMIC", "expression"],
  ["STATIC", "recipients"],
  ["EXTERNAL", "sourceField"],
]);

const written = z.strictObject({
  ...common,
  mode: z
    .enum(["DYNAMIC", "STATIC", "EXTERNAL"])
    .default("DYNAMIC")
    .describe("Whether `expression`, `recipients` or `sourceField` names the ports."),
  expression: expression.optional().describe("For DYNAMIC: gives a port or a list of them."),
  recipients: listOf(port, { atLeast: 1 }).optional().describe("For STATIC: the ports."),
  sourceField: expression.optional().describe("For EXTERNAL: gives a port or a list of them."),
  parallel,
  ...evaluationFailure,
});

type RecipientListOptions = z.output<typeof written> &
  (
    | { mode: "DYNAMIC"; expression: Expression }
    | { mode: "STATIC"; recipients: readonly string[] }
    | { mode: "EXTERNAL"; sourceField: Expression }
  );

export const recipientList = nodeType({
  description: "Sends a copy of each message to every port in a list.",
  options: written as z.ZodType<RecipientListOptions, z.input<typeof written>>,
  ports: ({ mode, recipients, errorPort }) =>
    mode === "STATIC" && Array.isArray(recipients)
      ? { named: recipients, diverted: [errorPort], mustBeWired: recipients }
      : { named: [], diverted: [errorPort], open: true },
  check({ mode = "DYNAMIC", ...config }) {
    const source = SOURCES.get(mode);
    return source ? requires(config, source, `in ${mode} mode`) : [];
  },
});
