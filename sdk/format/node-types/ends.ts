import { z } from "zod";
import { common, type NodeType, nodeType } from "./node-type.js";
import { checkPlaceholders } from "./placeholders.js";
import { expression, jsonWithoutSecrets } from "./syntax.js";
import { mapOf } from "./values.js";

const commonOnly = z.strictObject(common);

export const apiTrigger = nodeType({
  description: "Emits the execution's input, or {} when there is none.",
  role: "trigger",
  options: commonOnly,
});

export const constantSource = nodeType({
  description: "Emits one message that holds fixed values.",
  role: "trigger",
  options: z.strictObject({
    ...common,
    variables: mapOf(jsonWithoutSecrets)
      .default({})
      .describe("The values, with placeholders. Dots in keys nest."),
    target: z.enum(["PAYLOAD", "METADATA"]).default("PAYLOAD").describe("Where in the message they go."),
  }),
  check: (config) => checkPlaceholders(config, "variables"),
});

function terminal(description: string, givesResults: boolean): NodeType<typeof commonOnly> {
  return nodeType({
    description,
    role: "terminal",
    givesResults,
    options: commonOnly,
    ports: () => ({ named: [] }),
  });
}

export const resultTerminal = terminal("Adds each payload to the execution's results.", true);
export const consoleTerminal = terminal(
  "Adds each payload to the results, and logs it at debug level.",
  true,
);
export const discardTerminal = terminal("Ends a branch without adding to the results.", false);

export const continueAsNew = nodeType({
  description:
    "Once all other nodes have ended, ends the execution and starts a new one on the current revision.",
  role: "terminal",
  options: z.strictObject({
    ...common,
    input: expression.default("payload").describe("Computes the new execution's input."),
  }),
  ports: () => ({ named: [] }),
});
