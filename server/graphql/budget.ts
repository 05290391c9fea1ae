import { MillraceError } from "../../sdk/client/errors.js";

const MAX_ITEMS = 100_000;

/** Bounds the size of one answer. Depth alone does not, since nested lists multiply. */
export class Budget {
  #spent = 0;

  spend(items: number): void {
    this.#spent += items;
    if (this.#spent <= MAX_ITEMS) return;
    throw new MillraceError(
      "TOO_LARGE",
      `The answer would pass the limit of ${MAX_ITEMS} items. Ask for smaller pages or fewer nested lists.`,
    );
  }

  take<Item>(items: readonly Item[]): readonly Item[] {
    this.spend(items.length);
    return items;
  }

  /** Each result of a subscription is an answer of its own. */
  renew(): void {
    this.#spent = 0;
  }
}
