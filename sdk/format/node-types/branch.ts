import { z } from "zod";
import { isRecord } from "../json.js";
import { common, evaluationFailure, nodeType, requires, type Written } from "./node-type.js";
import { checkSources, type Expression, expression, expressionFault } from "./syntax.js";
import { listOf, mapOf, port } from "./values.js";

const orderedCase = z.strictObject({
  when: expression.describe("The test."),
  port: port.describe("Where a message goes when the test holds."),
});

const written = z.strictObject({
  ...common,
  mode: z
    .enum(["SELECT_KEY", "EXPRESSION"])
    .default("SELECT_KEY")
    .describe("Look the selector's value up in `cases`, or test each case in turn."),
  selector: expression.optional().describe("For SELECT_KEY: its value, as text, is the key to look up."),
  cases: z
    .union([mapOf(port, { atLeast: 1 }), listOf(orderedCase, { atLeast: 1 })])
    .describe(
      "From key or test to port. Tests are tried in written order, and may be a list of { when, port }.",
    ),
  defaultPort: port.optional().describe("The port for a message that matches no case."),
  allowMultipleMatches: z
    .boolean()
    .default(false)
    .describe("For EXPRESSION: take every case that holds, and not only the first."),
  ...evaluationFailure,
});

type Cases<When> = readonly { readonly when: When; readonly port: string }[];
type BranchOptions = Omit<z.output<typeof written>, "mode" | "selector" | "cases"> &
  (
    | { mode: "SELECT_KEY"; selector: Expression; cases: Cases<string> }
    | { mode: "EXPRESSION"; cases: Cases<Expression> }
  );

function listed(cases: unknown): readonly Written[] {
  if (Array.isArray(cases)) return cases.filter(isRecord);
  return isRecord(cases) ? Object.entries(cases).map(([when, port]) => ({ when, port })) : [];
}

export const branch = nodeType({
  description: "Sends each message to the port of the case that it matches.",
  options: written.transform((options) => ({ ...options, cases: listed(options.cases) }) as BranchOptions),
  ports({ cases, defaultPort, errorPort }) {
    const ofCases = listed(cases).map(({ port }) => port);
    const mustBeWired = [...ofCases, defaultPort];
    // Without valid cases, an edge's port cannot be checked.
    return { named: mustBeWired, diverted: [errorPort], mustBeWired, open: ofCases.length === 0 };
  },
  *check(config) {
    const { mode = "SELECT_KEY", cases } = config;
    if (mode === "EXPRESSION" && isRecord(cases)) {
      yield* checkSources(
        "cases",
        Object.keys(cases).map((test) => [test, test]),
        expressionFault,
      );
    }
    if (mode !== "SELECT_KEY") return;
    yield* requires(config, "selector", "in SELECT_KEY mode");
    if (Array.isArray(cases))
      yield { path: "cases", message: "must be an object from key to port in SELECT_KEY mode" };
  },
});
