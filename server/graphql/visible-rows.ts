import { MillraceError } from "../../sdk/model/errors.js";
import type { Page, PageRequest } from "../../sdk/model/paging.js";
import { LARGEST_PAGE } from "../../sdk/model/paging.js";
import { pageSize } from "../engine/base/paging.js";
import type { Context } from "./context.js";
import { keep } from "./guards.js";
import { decryptCursor, encryptCursor } from "./secrets.js";

// Reads lists in which `authorize` hides rows. Only the application knows which, so each row is read and tested.

const MAX_HIDDEN_PER_PAGE = 10_000;
const MAX_COUNTED = 50_000;
const SMALLEST_REFILL = 32;
// Hidden rows count towards an answer's size in steps, so that its limit cannot be used to count them exactly.
const HIDDEN_STEP = 100;

export type Edge<Item> = Page<Item>["edges"][number];

export interface FilteredList<Item> {
  page(request: PageRequest): Promise<Page<Item>>;
  visible(item: Item): unknown;
}

export interface Slice<Item> extends Page<Item> {
  readonly endCursor: string | null;
}

interface Batch<Item> {
  readonly edges: readonly Edge<Item>[];
  /** How many rows have been hidden so far. */
  readonly hidden: number;
  /** Where the next batch begins; undefined at the end of the list. */
  readonly next: string | undefined;
}

/** The visible rows, in batches that grow from `first` to the largest page. */
async function* batchesOf<Item>(
  { budget }: Context,
  list: FilteredList<Item>,
  { first, after }: PageRequest & { first: number },
): AsyncGenerator<Batch<Item>, void> {
  const stepsIn = (rows: number): number => Math.floor(rows / HIDDEN_STEP);
  let hidden = 0;
  do {
    const page = await budget.read(() => list.page({ first, after }));
    const edges = await keep(page.edges, ({ node }) => list.visible(node));
    const before = hidden;
    hidden += page.edges.length - edges.length;
    budget.spend((stepsIn(hidden) - stepsIn(before)) * HIDDEN_STEP);
    after = page.hasNextPage ? page.edges.at(-1)?.cursor : undefined;
    yield { edges, hidden, next: after };
    first = Math.min(Math.max(first * 4, SMALLEST_REFILL), LARGEST_PAGE);
  } while (after !== undefined);
}

export function sliceOf<Item>({ edges, hasNextPage }: Page<Item>): Slice<Item> {
  return { edges, hasNextPage, endCursor: edges.at(-1)?.cursor ?? null };
}

/** A page of visible rows. It ends early, with an encrypted cursor, after a long stretch of hidden ones. */
export async function visiblePage<Item>(
  context: Context,
  list: FilteredList<Item>,
  request: PageRequest,
): Promise<Slice<Item>> {
  const size = pageSize(request);
  const start = {
    first: Math.min(size + 1, LARGEST_PAGE),
    after: await decryptCursor(context, request.after),
  };
  const found: Edge<Item>[] = [];
  for await (const { edges, hidden, next } of batchesOf(context, list, start)) {
    found.push(...edges);
    if (found.length > size) return sliceOf({ edges: found.slice(0, size), hasNextPage: true });
    if (next !== undefined && hidden >= MAX_HIDDEN_PER_PAGE)
      return { edges: found, hasNextPage: true, endCursor: await encryptCursor(context, next) };
  }
  return sliceOf({ edges: found, hasNextPage: false });
}

export async function visibleCount<Item>(context: Context, list: FilteredList<Item>): Promise<number> {
  let count = 0;
  for await (const { edges, hidden, next } of batchesOf(context, list, { first: LARGEST_PAGE })) {
    context.budget.spend(edges.length);
    count += edges.length;
    if (next !== undefined && count + hidden >= MAX_COUNTED) {
      const message = `totalCount would have to check your access to more than ${MAX_COUNTED} rows. Narrow the filter, or leave totalCount out.`;
      throw new MillraceError("TOO_LARGE", message);
    }
  }
  return count;
}
