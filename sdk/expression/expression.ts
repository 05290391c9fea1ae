import { type Compiler, compileChain, type Evaluate, type Frame } from "./access.js";
import { Budget } from "./budget.js";
import { ExpressionSyntaxError } from "./errors.js";
import type { Json, JsonObject } from "./json.js";
import { combinerOf, signed, truthOf } from "./operators.js";
import { parse } from "./parser.js";
import { isMessageField, MESSAGE_FIELDS, type Subject } from "./subject.js";
import type { Operation, Syntax } from "./syntax.js";
import { fieldOf } from "./values.js";

/** The result may share parts with the message. Throws an `EvaluationError`. */
export type Expression = (message: Subject, variables?: JsonObject) => Json;

export const TIME_VARIABLES: readonly string[] = ["now"];
export const LOOP_VARIABLES: readonly string[] = ["iterationCount", "elapsedTimeMs"];

const NO_VARIABLES: JsonObject = {};

/** `variables` are the names that may follow `#`. Throws an `ExpressionSyntaxError`. */
export function compileExpression(source: string, variables: readonly string[] = []): Expression {
  const compiler = new ClosureCompiler(variables);
  const evaluate = compiler.compile(parse(source));
  const { buildsValues } = compiler;
  return (message, values = NO_VARIABLES) => {
    const budget = new Budget();
    const result = evaluate({ message, variables: values, budget }, null);
    // A result that holds one large value many times is quick to make and slow to write out.
    if (buildsValues) budget.spendOnValue(result);
    return result;
  };
}

/**
 * Throws an `ExpressionSyntaxError` for a name that is no field of a message. `compileExpression` reads such a name as
 * null, because a stored workflow may have one.
 */
export function checkNames(source: string, variables: readonly string[] = []): void {
  const compiler = new ClosureCompiler(variables);
  compiler.compile(parse(source));
  const [unknown] = compiler.unknownNames;
  if (!unknown) return;
  const { name, start } = unknown;
  throw new ExpressionSyntaxError(`a message has no field ${name}; did you mean payload.${name}?`, start);
}

function rootOf(frame: Frame): JsonObject {
  frame.root ??= Object.fromEntries(MESSAGE_FIELDS.map((field) => [field, frame.message[field] ?? null]));
  return frame.root;
}

class ClosureCompiler implements Compiler {
  readonly #variables: readonly string[];
  #inBody: boolean = false;
  buildsValues: boolean = false;
  readonly unknownNames: { readonly name: string; readonly start: number }[] = [];

  constructor(variables: readonly string[]) {
    this.#variables = variables;
  }

  compileBody(syntax: Syntax): Evaluate {
    const outer = this.#inBody;
    this.#inBody = true;
    this.buildsValues = true;
    const body = this.compile(syntax);
    this.#inBody = outer;
    return body;
  }

  compile(syntax: Syntax): Evaluate {
    switch (syntax.kind) {
      case "literal":
        return () => syntax.value;
      case "name":
        return this.#name(syntax.name, syntax.start);
      case "variable":
        return this.#variable(syntax.name, syntax.start);
      case "chain":
        return compileChain(this.compile(syntax.head), syntax.steps, this);
      case "binary":
        return this.#binary(syntax.first, syntax.rest);
      case "list": {
        this.buildsValues = true;
        const items = syntax.items.map((item) => this.compile(item));
        return (frame, element) => items.map((item) => item(frame, element));
      }
      case "map": {
        this.buildsValues = true;
        const fields = syntax.fields.map(([key, value]) => [key, this.compile(value)] as const);
        return (frame, element) =>
          Object.fromEntries(fields.map(([key, value]) => [key, value(frame, element)]));
      }
      case "unary": {
        const { operator } = syntax;
        const operand = this.compile(syntax.operand);
        if (operator === "!") return (frame, element) => !truthOf(operand(frame, element), "'!'");
        return (frame, element) => signed(operator, operand(frame, element));
      }
      case "conditional": {
        const [test, yes, no] = [
          this.compile(syntax.test),
          this.compile(syntax.yes),
          this.compile(syntax.no),
        ];
        return (frame, element) => (truthOf(test(frame, element), "'?'") ? yes : no)(frame, element);
      }
      case "fallback": {
        const [value, otherwise] = [this.compile(syntax.value), this.compile(syntax.otherwise)];
        return (frame, element) => {
          const found = value(frame, element);
          return found === null || found === "" ? otherwise(frame, element) : found;
        };
      }
    }
  }

  #name(name: string, start: number): Evaluate {
    if (this.#inBody) return (_, element) => fieldOf(element, name) ?? null;
    if (isMessageField(name)) return (frame) => frame.message[name] ?? null;
    this.unknownNames.push({ name, start });
    return () => null;
  }

  #variable(name: string, start: number): Evaluate {
    if (name === "this" && this.#inBody) return (_, element) => element;
    if (name === "this" || name === "root") return rootOf;
    if (this.#variables.includes(name)) return (frame) => frame.variables[name] ?? null;
    const known = ["this", "root", ...this.#variables].join(", #");
    throw new ExpressionSyntaxError(`expected a variable (#${known}) but found '#${name}'`, start);
  }

  #binary(firstSyntax: Syntax, rest: readonly Operation[]): Evaluate {
    const first = this.compile(firstSyntax);
    const operations = rest.map((operation) => this.#operation(operation));
    return (frame, element) => {
      let value = first(frame, element);
      for (const operation of operations) value = operation(value, frame, element);
      return value;
    };
  }

  #operation(operation: Operation): (left: Json, frame: Frame, element: Json) => Json {
    const { operator, text } = operation;
    const right = this.compile(operation.operand);
    if (operator === "&&" || operator === "||") {
      const decisive = operator === "||";
      const neededBy = `'${operator}' in ${text}`;
      return (left, frame, element) =>
        truthOf(left, neededBy) === decisive ? decisive : truthOf(right(frame, element), neededBy);
    }
    const combine = combinerOf(operation);
    return (left, frame, element) => combine(left, right(frame, element), frame.budget);
  }
}
