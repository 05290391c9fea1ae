import { LARGEST_PAGE, type Page, type PageRequest, paginate } from "../../../sdk/model/paging.js";

export interface FirstItems<Item> {
  readonly items: Item[];
  readonly hasMore: boolean;
}

/** Reads no more of a paged list than `limit` items, and one to tell whether there are more. */
export async function firstItems<Item>(
  limit: number,
  read: (page: PageRequest) => Promise<Page<Item>>,
): Promise<FirstItems<Item>> {
  const found: Item[] = [];
  const all = paginate(({ after }) =>
    read({ first: Math.min(LARGEST_PAGE, limit + 1 - found.length), after }),
  );
  for await (const item of all) if (found.push(item) > limit) break;
  return { items: found.slice(0, limit), hasMore: found.length > limit };
}
