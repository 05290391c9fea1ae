import type { Json } from "./json.js";

export type Arithmetic = "+" | "-" | "*" | "/" | "%" | "^";
export type Operator = Arithmetic | "==" | "!=" | "<" | "<=" | ">" | ">=" | "matches" | "&&" | "||";
export type Traversal = "select" | "first" | "last" | "project";

/** Runs of operators and of accesses are flat lists, so the tree is only as deep as the brackets. */
export type Syntax =
  | { readonly kind: "literal"; readonly value: Json; readonly start: number }
  | { readonly kind: "list"; readonly items: readonly Syntax[] }
  | { readonly kind: "map"; readonly fields: readonly (readonly [string, Syntax])[] }
  | { readonly kind: "variable"; readonly name: string; readonly start: number }
  | { readonly kind: "name"; readonly name: string; readonly start: number }
  | { readonly kind: "chain"; readonly head: Syntax; readonly steps: readonly Step[] }
  | { readonly kind: "unary"; readonly operator: "!" | "-" | "+"; readonly operand: Syntax }
  | { readonly kind: "binary"; readonly first: Syntax; readonly rest: readonly Operation[] }
  | { readonly kind: "conditional"; readonly test: Syntax; readonly yes: Syntax; readonly no: Syntax }
  | { readonly kind: "fallback"; readonly value: Syntax; readonly otherwise: Syntax };

export interface Operation {
  readonly operator: Operator;
  readonly operand: Syntax;
  /** The source up to the end of the operand, for errors. */
  readonly text: string;
}

export type Access =
  | { readonly kind: "field"; readonly name: string }
  | { readonly kind: "index"; readonly index: Syntax }
  | { readonly kind: "call"; readonly name: string; readonly args: readonly Syntax[]; readonly start: number }
  /** `size` is the number of tokens in `body`. */
  | { readonly kind: Traversal; readonly body: Syntax; readonly size: number };

export type Step = Access & {
  /** Written with `?.`, so null gives null. */
  readonly safe: boolean;
  /** The source of what it reads from, and of that with the step, for errors. */
  readonly target: string;
  readonly text: string;
};
