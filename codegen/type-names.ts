import { alternativesOf } from "./alternatives.js";
import type { Shape } from "./shape.js";
import { pascalCase } from "./syntax.js";

/** The names that the generated module itself uses. */
const RESERVED = ["Client", "ClientOptions", "Record", "UntypedClient", "WorkflowClient", "Workflows"];

/** Decides which shapes are declared on their own, and what each is called. */
export class TypeNames {
  readonly #taken = new Set(RESERVED);
  readonly #names = new Map<Shape, string>();
  /** Each shape visited so far, with a name derived from the path to it. */
  readonly #met = new Map<Shape, string>();

  /** Reserves and returns an unused name, as similar to `wish` as possible. */
  claim(wish: string): string {
    const base = pascalCase(wish).replace(/^(?!\p{ID_Start})/u, "_");
    let name = base;
    for (let suffix = 2; this.#taken.has(name); suffix++) name = `${base}${suffix}`;
    this.#taken.add(name);
    return name;
  }

  /** Declares `shape` under a claimed name. One that has a name already is given an alias, which is returned. */
  assign(shape: Shape, name: string): Shape {
    const isFree = shape.form.kind !== "text" && !this.#names.has(shape) && (shape.name ?? name) === name;
    const declared: Shape = isFree ? shape : { form: { kind: "union", members: [shape] } };
    this.#names.set(declared, name);
    return declared;
  }

  /** Names the shapes that have a name in the source, and those used more than once, which includes recursive ones. */
  survey(shape: Shape, way: string): void {
    const { form } = shape;
    if (form.kind === "text") return;
    const firstWay = this.#met.get(shape);
    if (!this.#names.has(shape) && (shape.name || (firstWay && this.#isBulky(shape)))) {
      this.#names.set(shape, this.claim(shape.name ?? firstWay ?? way));
    }
    if (firstWay) return;
    const own = this.#names.get(shape) ?? way;
    this.#met.set(shape, own);
    for (const [step, part] of this.#partsOf(shape)) this.survey(part, `${own} ${step}`);
  }

  nameOf(shape: Shape): string | undefined {
    return this.#names.get(shape);
  }

  get declared(): ReadonlyMap<Shape, string> {
    return this.#names;
  }

  #isBulky(shape: Shape): boolean {
    const isShort = ([, part]: [string, Shape]): boolean =>
      part.form.kind === "text" || part.name !== undefined;
    return shape.form.kind === "object" || !this.#partsOf(shape).every(isShort);
  }

  #partsOf(shape: Shape): [step: string, part: Shape][] {
    const { form } = shape;
    switch (form.kind) {
      case "text":
        return [];
      case "union":
        return alternativesOf(shape).map((member) => [tagOf(member), member]);
      case "array":
        return [["item", form.item]];
      case "tuple":
        return form.elements.map((element) => ["item", element.shape]);
      case "object":
        return [
          ...form.fields.map((field): [string, Shape] => [field.key, field.shape]),
          ...form.indexes.map((index): [string, Shape] => ["value", index.shape]),
        ];
    }
  }
}

/** The literal that marks a member of a discriminated union, such as `"shipped"`. */
function tagOf({ form }: Shape): string {
  const forms = form.kind === "object" ? form.fields.map(({ shape }) => shape.form) : [];
  return (
    forms.flatMap((field) => (field.kind === "text" && field.text.startsWith('"') ? [field.text] : []))[0] ??
    ""
  );
}
