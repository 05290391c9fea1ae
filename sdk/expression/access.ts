import type { Budget } from "./budget.js";
import { Call } from "./call.js";
import { EvaluationError, ExpressionSyntaxError } from "./errors.js";
import type { Json, JsonObject } from "./json.js";
import { invoke, METHODS } from "./methods.js";
import { PatternSite } from "./pattern.js";
import type { Subject } from "./subject.js";
import type { Step, Syntax, Traversal } from "./syntax.js";
import { fieldOf, isList, isMap, kindOf } from "./values.js";

/** One evaluation. */
export interface Frame {
  readonly message: Subject;
  readonly variables: JsonObject;
  readonly budget: Budget;
  /** The message as a map, once `#root` has been read. */
  root?: JsonObject;
}

/** `element` is that of the nearest selection or projection, and null outside them. */
export type Evaluate = (frame: Frame, element: Json) => Json;
type Read = (target: Json, frame: Frame, element: Json) => Json;

export interface Compiler {
  compile(syntax: Syntax): Evaluate;
  /** Compiles what a selection or projection holds, where names read the element. */
  compileBody(syntax: Syntax): Evaluate;
}

const TRAVERSALS: Readonly<Record<Traversal, (list: readonly Json[], body: (item: Json) => Json) => Json>> = {
  select: (list, body) => list.filter((item) => body(item) === true),
  first: (list, body) => list.find((item) => body(item) === true) ?? null,
  last: (list, body) => list.findLast((item) => body(item) === true) ?? null,
  project: (list, body) => list.map(body),
};

export function compileChain(head: Evaluate, steps: readonly Step[], compiler: Compiler): Evaluate {
  const reads = steps.map((step) => ({ step, read: compileStep(step, compiler) }));
  return (frame, element) => {
    let value = head(frame, element);
    for (const { step, read } of reads) {
      if (value !== null) value = read(value, frame, element);
      else if (!step.safe)
        throw new EvaluationError(`Cannot read ${step.text}, because ${step.target} is null`);
    }
    return value;
  };
}

function compileStep(step: Step, compiler: Compiler): Read {
  if (step.kind === "field") return (target) => fieldOf(target, step.name) ?? null;
  if (step.kind === "call") return compileCall(step, compiler);
  if (step.kind === "index") {
    const index = compiler.compile(step.index);
    return (target, frame, element) => entryAt(target, index(frame, element), step, frame.budget);
  }
  const body = compiler.compileBody(step.body);
  const traverse = TRAVERSALS[step.kind];
  return (target, frame) => {
    if (!isList(target)) throw new EvaluationError(`${step.text} needs a list, not ${kindOf(target)}`);
    return traverse(target, (item) => {
      frame.budget.spend(step.size);
      return body(frame, item);
    });
  };
}

function entryAt(target: Json, key: Json, step: Step, budget: Budget): Json {
  if (typeof key === "string") {
    budget.spendOnText(key.length);
    return fieldOf(target, key) ?? null;
  }
  if (typeof key === "number" && isMap(target)) return fieldOf(target, String(key)) ?? null;
  if (typeof key === "number" && (isList(target) || typeof target === "string")) return target[key] ?? null;
  throw new EvaluationError(`Cannot index ${kindOf(target)} by ${kindOf(key)}, in ${step.text}`);
}

function compileCall(step: Extract<Step, { kind: "call" }>, compiler: Compiler): Read {
  const method = METHODS.get(step.name);
  if (!method) {
    const known = [...METHODS.keys()].join(", ");
    throw new ExpressionSyntaxError(`expected a method (${known}) but found '${step.name}'`, step.start);
  }
  if (!method.arities.includes(step.args.length)) {
    const problem = `expected ${method.arities.join(" or ")} argument(s) to ${step.name} but found ${step.args.length}`;
    throw new ExpressionSyntaxError(problem, step.start);
  }
  const patterns = new PatternSite();
  if (method.takesPattern) patterns.prepare(step.args[0] as Syntax);
  const args = step.args.map((arg) => compiler.compile(arg));
  return (target, frame, element) => {
    const values = args.map((arg) => arg(frame, element));
    return invoke(method, target, new Call(step.text, values, frame.budget, patterns));
  };
}
