import type { Json } from "../../sdk/format/json.js";

/** Measures parsed values without writing them. */
export class Size {
  /** The length of their JSON text, less that of its escapes. So it is never too high. */
  chars = 0;
  values = 0;
  /** How many lists and objects are open at the deepest place. */
  depth = 0;

  /** `depth` is how many lists and objects the value is inside. */
  add(value: Json, depth: number = 0): this {
    this.values++;
    // A member is followed by a comma or a bracket.
    if (depth > 0) this.chars++;
    if (typeof value === "string") this.chars += value.length + 2;
    else if (typeof value !== "object" || value === null) this.chars += String(value).length;
    else {
      this.chars++;
      if (depth >= this.depth) this.depth = depth + 1;
      if (Array.isArray(value)) for (const item of value) this.add(item, depth + 1);
      else for (const key in value) this.addField(key, value[key as keyof object], depth + 1);
    }
    return this;
  }

  addField(key: string, value: Json, depth: number): void {
    this.chars += key.length + 3;
    this.add(value, depth);
  }
}
