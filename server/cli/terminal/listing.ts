import { note, print, printJsonArray } from "./output.js";

export interface Listing<Item> {
  /** What the items are, in the plural. */
  readonly noun: string;
  /** Which of them come first, such as `newest`. */
  readonly first: string;
  readonly items: readonly Item[];
  readonly hasMore: boolean;
  format(items: readonly Item[]): string;
}

/** Prints the result of a command that takes `--limit`. */
export async function printListing<Item>(listing: Listing<Item>, isJson: boolean | undefined): Promise<void> {
  const { noun, first, items, hasMore, format } = listing;
  if (isJson) await printJsonArray(items);
  else if (items.length === 0) note(`There are no ${noun} to show.`);
  else await print(format(items));
  if (hasMore) note(`These are the ${first} ${items.length}. Raise --limit to see more.`);
}
