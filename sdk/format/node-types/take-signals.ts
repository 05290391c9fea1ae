import { z } from "zod";
import { common, nodeType } from "./node-type.js";
import { expressionWith } from "./syntax.js";
import { name } from "./values.js";

export const SIGNALS_VARIABLE = "signals";

export const takeSignals = nodeType({
  description: "Takes the signals that have come to the execution or an ancestor, without waiting for any.",
  options: z.strictObject({
    ...common,
    signal: name.describe("The signals' name."),
    mapping: expressionWith([SIGNALS_VARIABLE]).describe(
      "Computes the next payload. It can read #signals, a list of objects with data, decision and by.",
    ),
  }),
});
