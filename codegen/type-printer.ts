import { alternativesOf } from "./alternatives.js";
import type { Element, Form, Shape } from "./shape.js";
import { block, documented, indent, propertyKey } from "./syntax.js";
import type { TypeNames } from "./type-names.js";

/** A longer union takes a line for each member. */
const UNION_WIDTH = 80;

/** Writes shapes as TypeScript. */
export class TypePrinter {
  readonly #names: TypeNames;

  constructor(names: TypeNames) {
    this.#names = names;
  }

  declaration(shape: Shape, name: string): string {
    const { form } = shape;
    const isInterface = form.kind === "object" && form.fields.length > 0 && form.indexes.length === 0;
    const body = this.#spelledOut(shape);
    const code = isInterface ? `interface ${name} ${body}` : `${following(`type ${name} =`, body)};`;
    return documented(shape.doc, `export ${code}`);
  }

  #print(shape: Shape): string {
    return this.#names.nameOf(shape) ?? this.#spelledOut(shape);
  }

  #spelledOut(shape: Shape): string {
    const { form } = shape;
    switch (form.kind) {
      case "text":
        return form.text;
      case "union":
        return unionOf(this.#alternatives(shape));
      case "array":
        return `${form.readonly ? "readonly " : ""}${this.#operand(form.item)}[]`;
      case "tuple":
        return `${form.readonly ? "readonly " : ""}[${form.elements.map((each) => this.#element(each)).join(", ")}]`;
      case "object":
        return this.#object(form);
    }
  }

  #alternatives(shape: Shape): string[] {
    return [...new Set(alternativesOf(shape).map((member) => this.#print(member)))];
  }

  /** In parentheses, where `[]` or `?` would bind to a part of it. */
  #operand(shape: Shape): string {
    const code = this.#print(shape);
    if (code.startsWith("\n")) return `(${code}\n)`;
    // What is inside an object is indented, and so never on its first or last line.
    return /^readonly |^\S.* [|&] /m.test(code) ? `(${code})` : code;
  }

  #element({ shape, presence }: Element): string {
    if (presence === "required") return this.#print(shape);
    return presence === "rest" ? `...${this.#operand(shape)}[]` : `${this.#operand(shape)}?`;
  }

  #object(form: Extract<Form, { kind: "object" }>): string {
    const member = (head: string, shape: Shape): string => `${following(head, this.#print(shape))};`;
    const fields = form.fields.map(({ key, shape, optional, doc }) =>
      documented(doc, member(`${propertyKey(key)}${optional ? "?" : ""}:`, shape)),
    );
    const indexes = form.indexes.map(({ key, shape }) => member(`[key: ${key}]:`, shape));
    if (fields.length + indexes.length === 0) return "Record<never, never>";
    // In one object, each field would have to fit the index signatures.
    const mayClash = fields.length > 0 && form.indexes.some(({ shape }) => this.#print(shape) !== "unknown");
    return mayClash ? `${block(fields)} & ${block(indexes)}` : block([...fields, ...indexes]);
  }
}

function unionOf(members: readonly string[]): string {
  const line = members.join(" | ");
  const spread = members.filter((member) => member.includes("\n")).length;
  if (members.length === 1 || spread === 1 || (spread === 0 && line.length <= UNION_WIDTH)) return line;
  return `\n${indent(members.map((member) => `| ${indent(member).trimStart()}`).join("\n"))}`;
}

function following(head: string, type: string): string {
  return type.startsWith("\n") ? `${head}${type}` : `${head} ${type}`;
}
