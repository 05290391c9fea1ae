import type { Json } from "../../sdk/format/json.js";

// A long list often stays the same through many changes to the value around it.
const LONG_LIST = 32;
const LONG_LISTS = new WeakMap<readonly Json[], Size>();

/** Measures parsed values without writing them. They must never change afterwards. */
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
      if (!Array.isArray(value))
        for (const key in value) this.addField(key, value[key as keyof object], depth + 1);
      else if (value.length < LONG_LIST) for (const item of value) this.add(item, depth + 1);
      else this.#addItems(value, depth);
    }
    return this;
  }

  #addItems(list: readonly Json[], depth: number): void {
    let items = LONG_LISTS.get(list);
    if (!items) {
      items = new Size();
      for (const item of list) items.add(item, 1);
      LONG_LISTS.set(list, items);
    }
    this.chars += items.chars;
    this.values += items.values;
    this.depth = Math.max(this.depth, depth + items.depth);
  }

  addField(key: string, value: Json, depth: number): void {
    this.chars += key.length + 3;
    this.add(value, depth);
  }
}
