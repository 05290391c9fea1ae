import { ExpressionSyntaxError } from "./errors.js";

export const MAX_EXPRESSION_LENGTH = 10_000;

export interface Token {
  readonly kind: "number" | "text" | "symbol" | "name" | "variable" | "end";
  /** As written. */
  readonly text: string;
  readonly start: number;
}

const NAME = String.raw`[\p{L}_$][\p{L}\p{M}\p{N}_$]*`;
export const QUOTED_TEXT = `'(?:[^']|'')*'|"(?:[^"]|"")*"`;
const FORMS: Readonly<Record<Exclude<Token["kind"], "end">, string>> = {
  number: String.raw`\d+(?:\.\d+)?(?:[eE][+-]?\d+)?[lLdDfF]?`,
  text: QUOTED_TEXT,
  symbol: String.raw`[?^$!]\[|\?[.:]|[=!<>]=|&&|\|\||[-+*/%^<>!?:.,()[\]{}]`,
  name: NAME,
  variable: `#${NAME}`,
};
const KINDS = Object.keys(FORMS) as Token["kind"][];
const TOKEN = new RegExp(`(${Object.values(FORMS).join(")|(")})|\\s+`, "uy");

export function checkLength(source: string): void {
  if (source.length > MAX_EXPRESSION_LENGTH) {
    const problem = `the expression is longer than the limit of ${MAX_EXPRESSION_LENGTH} characters`;
    throw new ExpressionSyntaxError(problem, MAX_EXPRESSION_LENGTH);
  }
}

export function unquote(text: string): string {
  const quote = text.charAt(0);
  return text.slice(1, -1).replaceAll(quote + quote, quote);
}

function tokenize(source: string): Token[] {
  checkLength(source);
  const tokens: Token[] = [];
  for (let start = 0; start < source.length; start = TOKEN.lastIndex) {
    TOKEN.lastIndex = start;
    const match = TOKEN.exec(source);
    if (!match) throw new ExpressionSyntaxError(strayProblem(source, start), start);
    const kind = KINDS.find((_, index) => match[index + 1] !== undefined);
    if (kind) tokens.push({ kind, text: match[0], start });
  }
  return tokens;
}

function strayProblem(source: string, start: number): string {
  const [stray] = source.slice(start);
  if (stray === "'" || stray === '"') return `expected a closing ${stray} for the text that starts here`;
  if (stray === "=" || stray === "&" || stray === "|")
    return `expected '${stray}${stray}' but found '${stray}'`;
  return `expected a value or an operator but found '${stray}'`;
}

/** A reader's place among the tokens of an expression. */
export class Tokens {
  readonly #tokens: readonly Token[];
  readonly #end: Token;
  position: number = 0;

  constructor(source: string) {
    this.#tokens = tokenize(source);
    this.#end = { kind: "end", text: "", start: source.length };
  }

  get count(): number {
    return this.#tokens.length;
  }

  peek(ahead: number = 0): Token {
    return this.#tokens[this.position + ahead] ?? this.#end;
  }

  next(): Token {
    return this.#tokens[this.position++] ?? this.#end;
  }

  /** Takes the next token if it is this symbol, or this word in any letter case. */
  accept(text: string): boolean {
    const found = this.peek().text.toLowerCase() === text;
    if (found) this.position++;
    return found;
  }

  expect(symbol: string): void {
    if (!this.accept(symbol)) throw this.expected(`'${symbol}'`);
  }

  expected(what: string): ExpressionSyntaxError {
    const { kind, text, start } = this.peek();
    const found = kind === "end" ? "the end" : kind === "text" ? text : `'${text}'`;
    return new ExpressionSyntaxError(`expected ${what} but found ${found}`, start);
  }
}
