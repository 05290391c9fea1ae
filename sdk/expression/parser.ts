import { countParts } from "./compiled-parts.js";
import { ExpressionSyntaxError } from "./errors.js";
import type { Json } from "./json.js";
import { describeRounding, isRounded } from "./rounding.js";
import type { Access, Operation, Operator, Step, Syntax, Traversal } from "./syntax.js";
import { type Token, Tokens, unquote } from "./tokens.js";

const MAX_NESTING = 200;

/** From the loosest to the tightest. `a < b < c` and `a ^ b ^ c` need brackets. */
const LEVELS: readonly { readonly operators: readonly Operator[]; readonly repeats: boolean }[] = [
  { operators: ["||"], repeats: true },
  { operators: ["&&"], repeats: true },
  { operators: ["==", "!=", "<", "<=", ">", ">=", "matches"], repeats: false },
  { operators: ["+", "-"], repeats: true },
  { operators: ["*", "/", "%"], repeats: true },
  { operators: ["^"], repeats: false },
];
const WORDS: ReadonlyMap<string, string> = new Map(
  Object.entries({ or: "||", and: "&&", not: "!", eq: "==", ne: "!=", lt: "<", le: "<=", gt: ">", ge: ">=" }),
);
const CONSTANTS: ReadonlyMap<string, Json> = new Map(
  Object.entries({ true: true, false: false, null: null }),
);
const TRAVERSALS: ReadonlyMap<string, Traversal> = new Map([
  ["?[", "select"],
  ["^[", "first"],
  ["$[", "last"],
  ["![", "project"],
]);

export function parse(source: string): Syntax {
  const tokens = new Tokens(source);
  countParts(tokens.count);
  return new Parser(source, tokens).whole();
}

/** Throws for a number that would be rounded. `parse` does not, since a stored workflow may have one. */
export function checkNumbers(source: string): void {
  const parser = new Parser(source, new Tokens(source));
  parser.whole();
  const { text, start = 0 } = parser.numbers.find(({ text }) => isRounded(text)) ?? {};
  if (text) throw new ExpressionSyntaxError(describeRounding("this number", text), start);
}

class Parser {
  /** The number literals that have been read. */
  readonly numbers: Token[] = [];
  readonly #source: string;
  readonly #tokens: Tokens;
  #depth: number = 0;

  constructor(source: string, tokens: Tokens) {
    this.#source = source;
    this.#tokens = tokens;
  }

  whole(): Syntax {
    const syntax = this.#expression();
    if (this.#tokens.peek().kind !== "end") throw this.#tokens.expected("an operator or the end");
    return syntax;
  }

  #nested(read: () => Syntax = () => this.#expression()): Syntax {
    if (++this.#depth > MAX_NESTING) {
      const problem = `the expression is nested deeper than the limit of ${MAX_NESTING}`;
      throw new ExpressionSyntaxError(problem, this.#tokens.peek().start);
    }
    const syntax = read();
    this.#depth--;
    return syntax;
  }

  #nestedUntil(closer: string): Syntax {
    const syntax = this.#nested();
    this.#tokens.expect(closer);
    return syntax;
  }

  #expression(): Syntax {
    const value = this.#binary(0);
    if (this.#tokens.accept("?:")) return { kind: "fallback", value, otherwise: this.#nested() };
    if (!this.#tokens.accept("?")) return value;
    return { kind: "conditional", test: value, yes: this.#nestedUntil(":"), no: this.#nested() };
  }

  #binary(depth: number): Syntax {
    const level = LEVELS[depth];
    if (!level) return this.#unary();
    const { start } = this.#tokens.peek();
    const first = this.#binary(depth + 1);
    const rest: Operation[] = [];
    do {
      const operator = this.#operator(level.operators);
      if (!operator) break;
      rest.push({ operator, operand: this.#binary(depth + 1), text: this.#since(start) });
    } while (level.repeats);
    return rest.length === 0 ? first : { kind: "binary", first, rest };
  }

  #operator<Wanted extends string>(wanted: readonly Wanted[]): Wanted | undefined {
    const written = this.#tokens.peek().text.toLowerCase();
    const operator = (WORDS.get(written) ?? written) as Wanted;
    if (!wanted.includes(operator)) return undefined;
    this.#tokens.next();
    return operator;
  }

  #unary(): Syntax {
    const operator = this.#operator(["!", "-", "+"]);
    return operator ? { kind: "unary", operator, operand: this.#nested(() => this.#unary()) } : this.#chain();
  }

  #chain(): Syntax {
    const tokens = this.#tokens;
    const { start, kind } = tokens.peek();
    // A method with nothing before it is called on the element.
    const implied = kind === "name" && tokens.peek(1).text === "(";
    const head: Syntax = implied ? { kind: "variable", name: "this", start } : this.#primary();
    const steps: Step[] = [];
    if (implied) steps.push({ ...this.#member(), safe: false, target: "#this", text: this.#since(start) });
    for (;;) {
      const target = this.#since(start);
      const safe = tokens.accept("?.");
      let access: Access;
      if (tokens.accept("[")) access = { kind: "index", index: this.#nestedUntil("]") };
      else if (safe || tokens.accept(".")) access = this.#member();
      else return steps.length === 0 ? head : { kind: "chain", head, steps };
      steps.push({ ...access, safe, target, text: this.#since(start) });
    }
  }

  #member(): Access {
    const tokens = this.#tokens;
    const { kind, text, start } = tokens.peek();
    const traversal = TRAVERSALS.get(text);
    if (!traversal && kind !== "name") throw tokens.expected("a field or a method");
    tokens.next();
    if (traversal) {
      const from = tokens.position;
      return { kind: traversal, body: this.#nestedUntil("]"), size: tokens.position - from };
    }
    if (!tokens.accept("(")) return { kind: "field", name: text };
    return { kind: "call", name: text, args: this.#separated(")", () => this.#nested()), start };
  }

  #primary(): Syntax {
    const tokens = this.#tokens;
    if (tokens.accept("(")) return this.#nestedUntil(")");
    if (tokens.accept("{")) return this.#collection();
    const { kind, text, start } = tokens.peek();
    if (kind === "symbol" || kind === "end") throw tokens.expected("a value");
    if (kind === "number" && Number.parseFloat(text) === Infinity) throw tokens.expected("a smaller number");
    const token = tokens.next();
    if (kind === "number") {
      this.numbers.push(token);
      return { kind: "literal", value: Number.parseFloat(text), start };
    }
    if (kind === "text") return { kind: "literal", value: unquote(text), start };
    if (kind === "variable") return { kind, name: text.slice(1), start };
    const value = CONSTANTS.get(text.toLowerCase());
    return value === undefined ? { kind, name: text, start } : { kind: "literal", value, start };
  }

  #collection(): Syntax {
    const tokens = this.#tokens;
    if (tokens.accept(":")) {
      tokens.expect("}");
      return { kind: "map", fields: [] };
    }
    if (tokens.peek(1).text === ":" && tokens.peek().kind !== "symbol") {
      return { kind: "map", fields: this.#separated("}", () => [this.#key(), this.#nested()] as const) };
    }
    return { kind: "list", items: this.#separated("}", () => this.#nested()) };
  }

  #key(): string {
    const { kind, text } = this.#tokens.peek();
    if (kind !== "name" && kind !== "text" && kind !== "number") throw this.#tokens.expected("a key");
    this.#tokens.next();
    this.#tokens.expect(":");
    return kind === "text" ? unquote(text) : text;
  }

  #separated<Item>(closer: string, read: () => Item): Item[] {
    if (this.#tokens.accept(closer)) return [];
    const items = [read()];
    while (this.#tokens.accept(",")) items.push(read());
    if (!this.#tokens.accept(closer)) throw this.#tokens.expected(`',' or '${closer}'`);
    return items;
  }

  #since(start: number): string {
    return this.#source.slice(start, this.#tokens.peek().start).trimEnd();
  }
}
