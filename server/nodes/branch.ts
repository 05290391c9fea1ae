import { asText, kindOf } from "../../sdk/expression/values.js";
import type { Json } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { NodeHandler, NodeSetup, Task } from "./behaviour.js";
import { compileEvaluator, evaluatingHandler } from "./evaluation.js";
import { NodeError } from "./failure.js";
import { NOTHING, send } from "./handler.js";
import type { MessageView } from "./message-view.js";

type Options = NodeOptions<"BRANCH">;
/** `selected` is what was looked up. The error for no match names its type, and never quotes it. */
type Match = (
  view: MessageView,
  task: Task,
) => { readonly ports: readonly string[]; readonly selected?: Json };

export function branch(options: Options, setup: NodeSetup): NodeHandler {
  const match = options.mode === "SELECT_KEY" ? matchByKey(options, setup) : matchByTests(options, setup);
  return evaluatingHandler(options, setup, match, ({ ports, selected }, { message }) => {
    if (ports.length > 0) return ports.map((port) => ({ port, message }));
    if (options.defaultPort !== undefined) return send(message, options.defaultPort);
    if (!options.strictMode) return NOTHING;
    const subject =
      options.mode === "SELECT_KEY"
        ? `${typeof options.selector === "string" ? options.selector : "the selector's result"} (${kindOf(selected ?? null)})`
        : "the message";
    throw new NodeError("NoMatchError", `No case matches ${subject}, and there is no default port`, {
      retryable: false,
    });
  });
}

function matchByKey({ selector, cases }: Options & { mode: "SELECT_KEY" }, setup: NodeSetup): Match {
  const select = compileEvaluator(selector, setup);
  const portsByKey = new Map<string | null, string[]>(cases.map(({ when, port }) => [when, [port]]));
  return (view, task) => {
    const value = select(view, task) as Json;
    const key = value === null ? null : asText(value);
    return { ports: portsByKey.get(key) ?? [], selected: value };
  };
}

function matchByTests(
  { cases, allowMultipleMatches }: Options & { mode: "EXPRESSION" },
  setup: NodeSetup,
): Match {
  const tests = cases.map(({ when, port }) => ({ holds: compileEvaluator(when, setup), port }));
  return (view, task) => {
    const ports: string[] = [];
    for (const { holds, port } of tests) {
      if (holds(view, task) !== true) continue;
      if (!ports.includes(port)) ports.push(port);
      if (!allowMultipleMatches) break;
    }
    return { ports };
  };
}
