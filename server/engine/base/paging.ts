import { quote } from "../../../sdk/format/problem.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { LARGEST_PAGE } from "../../../sdk/model/paging.js";
import { isId } from "./reads.js";

const USUAL_PAGE = 100;
// A page of large payloads ends early rather than fill the server's memory.
const PAGE_BYTES = 16 * 1024 * 1024;

export const EMPTY_PAGE: Page<never> = { edges: [], hasNextPage: false };

export function pageSize({ first = USUAL_PAGE }: PageRequest): number {
  if (Number.isInteger(first) && first >= 0 && first <= LARGEST_PAGE) return first;
  throw new MillraceError("BAD_INPUT", `A page holds from 0 to ${LARGEST_PAGE} items, not ${first}.`);
}

export function badCursor(cursor: string): MillraceError {
  return new MillraceError("BAD_INPUT", `${quote(cursor)} is not a cursor of this list.`);
}

export function idCursor(cursor: string | undefined): string | undefined {
  if (cursor !== undefined && !isId(cursor)) throw badCursor(cursor);
  return cursor;
}

export function positionCursor(cursor: string): number {
  if (!/^\d{1,15}$/.test(cursor)) throw badCursor(cursor);
  return Number(cursor);
}

/** `rows` holds one more than the page if there is a next. */
export function pageOf<Row, Item>(
  rows: readonly Row[],
  size: number,
  edgeOf: (row: Row) => { cursor: string; node: Item },
): Page<Item> {
  return { edges: rows.slice(0, size).map(edgeOf), hasNextPage: rows.length > size };
}

export interface SizedEdge<Item> {
  readonly cursor: string;
  readonly node: Item;
  /** Called only if a page could go on after it, since measuring a large message takes time. */
  bytes?(): number;
}

export async function pageFrom<Item>(
  source: AsyncIterable<SizedEdge<Item>>,
  size: number,
): Promise<Page<Item>> {
  const edges: { cursor: string; node: Item }[] = [];
  let total = 0;
  for await (const edge of source) {
    if (edges.length >= size || total >= PAGE_BYTES) return { edges, hasNextPage: true };
    edges.push({ cursor: edge.cursor, node: edge.node });
    if (edges.length < size) total += edge.bytes?.() ?? 0;
  }
  return { edges, hasNextPage: false };
}

/** The rows of a list that belongs to one execution, and so lies in one namespace. */
export async function rowsWithin<Row extends { readonly namespace: string | null }>(
  within: readonly (string | null)[] | undefined,
  ids: readonly string[],
  read: (id: string) => Promise<Row | undefined>,
): Promise<Row[]> {
  const rows: (Row | undefined)[] = await Promise.all(ids.map(read));
  return rows.filter((row): row is Row => row !== undefined && (within?.includes(row.namespace) ?? true));
}
