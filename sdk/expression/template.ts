import { Budget } from "./budget.js";
import { ExpressionSyntaxError } from "./errors.js";
import { compileMessagePath, type PathCheck } from "./path.js";
import type { Subject } from "./subject.js";
import { asText } from "./values.js";

const HOLE = /\{\{(?!\{)([^{}]*)(\}\})?/g;

/** Compiles text with `{{payload.x}}` holes, which are filled unescaped. A missing value is empty. */
export function compileTemplate(source: string, checkPath?: PathCheck): (message: Subject) => string {
  const parts: ((message: Subject) => string)[] = [];
  let from = 0;
  for (const { 0: hole, 1: inside = "", 2: closer, index } of source.matchAll(HOLE)) {
    if (!closer) throw new ExpressionSyntaxError("expected '}}'", index + hole.length);
    const read = compileMessagePath(inside.trim());
    if (!read) {
      throw new ExpressionSyntaxError(
        `expected a path such as payload.name but found '${inside}'`,
        index + 2,
      );
    }
    checkPath?.(inside.trim(), index + 2);
    const before = source.slice(from, index);
    parts.push((message) => before + asText(read(message)));
    from = index + hole.length;
  }
  const tail = source.slice(from);
  return (message) => {
    const budget = new Budget();
    let text = "";
    for (const part of parts) {
      const filled = part(message);
      budget.spendOnText(filled.length);
      text += filled;
    }
    return text + tail;
  };
}
