import { EvaluationError } from "../../sdk/expression/index.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { port as portName } from "../../sdk/format/node-types/values.js";
import type { NodeHandler, NodeSetup } from "./behaviour.js";
import { compileEvaluator, type Evaluator, evaluatingHandler } from "./evaluation.js";

export function recipientList(options: NodeOptions<"RECIPIENT_LIST">, setup: NodeSetup): NodeHandler {
  const choose: Evaluator =
    options.mode === "STATIC"
      ? () => options.recipients
      : compileEvaluator(options.mode === "DYNAMIC" ? options.expression : options.sourceField, setup);
  return evaluatingHandler(
    options,
    setup,
    (view, task) => portsIn(choose(view, task)),
    (ports, { message }) => Array.from(ports, (port) => ({ port, message })),
  );
}

function portsIn(chosen: unknown): Set<string> {
  const ports = new Set<string>();
  for (const name of Array.isArray(chosen) ? chosen : [chosen]) {
    if (name === null || name === undefined || name === "") continue;
    const { data, error } = portName.safeParse(name);
    if (error)
      throw new EvaluationError(`A recipient is not the name of a port: ${error.issues[0]?.message}`);
    ports.add(data);
  }
  return ports;
}
