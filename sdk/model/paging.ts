export interface PageRequest {
  /** Default 100, at most 1,000. A page of large payloads may hold fewer. */
  readonly first?: number;
  readonly after?: string;
}

export interface Page<Item> {
  readonly edges: readonly { readonly cursor: string; readonly node: Item }[];
  readonly hasNextPage: boolean;
}

export const LARGEST_PAGE = 1000;

/** Every item of a paged list, a page at a time as they are pulled. */
export async function* paginate<Item>(
  read: (page: PageRequest) => Promise<Page<Item>>,
  firstPage?: Page<Item>,
): AsyncGenerator<Item, void> {
  let page = firstPage ?? (await read({ first: LARGEST_PAGE }));
  for (;;) {
    for (const edge of page.edges) yield edge.node;
    if (!page.hasNextPage) return;
    page = await read({ first: LARGEST_PAGE, after: page.edges.at(-1)?.cursor });
  }
}

export function mapPage<Item, Mapped>(
  { edges, hasNextPage }: Page<Item>,
  map: (edge: Page<Item>["edges"][number]) => Mapped,
): Page<Mapped> {
  return { edges: edges.map((edge) => ({ cursor: edge.cursor, node: map(edge) })), hasNextPage };
}
