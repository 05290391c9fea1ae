import type { Page, PageRequest } from "millrace/client";
import { LARGEST_PAGE } from "../../../sdk/model/paging.js";

/** A page of the items that pass a test. It may have to read the whole list. */
export async function readMatching<Item>(
  read: (page: PageRequest) => Promise<Page<Item>>,
  isWanted: (item: Item) => boolean,
  { first = LARGEST_PAGE, after }: PageRequest,
  signal: AbortSignal,
): Promise<Page<Item>> {
  const found: Page<Item>["edges"][number][] = [];
  // Each read is longer than the one before, since the first is often enough.
  for (let [cursor, size, hasMore] = [after, first + 1, true]; hasMore && found.length <= first; size *= 4) {
    signal.throwIfAborted();
    const { edges, hasNextPage } = await read({ first: Math.min(size, LARGEST_PAGE), after: cursor });
    found.push(...edges.filter(({ node }) => isWanted(node)));
    [cursor, hasMore] = [edges.at(-1)?.cursor, hasNextPage];
  }
  return { edges: found.slice(0, first), hasNextPage: found.length > first };
}
