/** Compiled expressions take hundreds of times the memory of their text, so the total of their parts is limited. */
const MAX_PARTS = 200_000;

export class TooManyPartsError extends Error {
  override readonly name: string = "TooManyPartsError";

  constructor() {
    super(
      `expressions, patterns and placeholders have more than the limit of ${MAX_PARTS.toLocaleString("en-US")} parts in all`,
    );
  }
}

let partsLeft: number | undefined;

/**
 * Limits what `check` compiles in all. A call inside another shares the outer one's limit. The count is not passed as
 * an argument because expressions are checked in Zod's refinements, which get no context.
 */
export function limitingParts<Result>(check: () => Result): Result {
  if (partsLeft !== undefined) return check();
  partsLeft = MAX_PARTS;
  try {
    return check();
  } finally {
    partsLeft = undefined;
  }
}

/** Throws a `TooManyPartsError` past the limit. It does nothing outside `limitingParts`. */
export function countParts(parts: number): void {
  if (partsLeft === undefined) return;
  partsLeft -= parts;
  if (partsLeft < 0) throw new TooManyPartsError();
}
