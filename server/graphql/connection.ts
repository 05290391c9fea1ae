import type { ObjectRef } from "@pothos/core";
import type { Page, PageRequest } from "../../sdk/model/paging.js";
import { builder } from "./builder.js";
import type { Context } from "./context.js";
import { type Edge, type Slice, sliceOf, visibleCount, visiblePage } from "./visible-rows.js";

type Types = typeof builder.$inferSchemaTypes;

interface Source<Item> {
  page(request: PageRequest): Promise<Page<Item>>;
  count?(): Promise<number>;
  /** For a caller from whom rows may be hidden, items that fail this are left out. */
  visible?(item: Item): unknown;
  /** The test applies to every caller. */
  readonly hidesRows?: true;
}

/** A page of a list, which is read at most once, and only if it is selected. */
export interface ListConnection<Item> {
  read(): Promise<Slice<Item>>;
  hasPreviousPage(): Promise<boolean>;
  count?(): Promise<number>;
}

export function connect<Item>(
  context: Context,
  request: PageRequest,
  { page, count, visible, hidesRows }: Source<Item>,
): ListConnection<Item> {
  const { access, budget } = context;
  const filtered = (hidesRows || access.hidesRows) && visible ? { page, visible } : undefined;
  const load = async (asked: PageRequest): Promise<Slice<Item>> => {
    const slice = filtered
      ? await visiblePage(context, filtered, asked)
      : sliceOf(await budget.read(() => page(asked)));
    budget.spend(slice.edges.length);
    return slice;
  };
  let loaded: Promise<Slice<Item>> | undefined;
  const read = (): Promise<Slice<Item>> => (loaded ??= load(request));
  return {
    read,
    async hasPreviousPage() {
      if (request.after === undefined) return false;
      // The item at `after` may no longer be in the list, so this compares with the list's current first item.
      const [head, own] = await Promise.all([load({ first: 1 }), read()]);
      return head.edges.length > 0 && head.edges[0]?.cursor !== own.edges[0]?.cursor;
    },
    count: filtered ? () => visibleCount(context, filtered) : count,
  };
}

export const pageArguments = builder.args((t) => ({
  first: t.int({ description: "How many to return. The default is 100, and the maximum is 1,000." }),
  after: t.string({ description: "Continue after this cursor." }),
}));

const PageInfoType = builder
  .objectRef<Slice<unknown> & Pick<ListConnection<unknown>, "hasPreviousPage">>("PageInfo")
  .implement({
    description: "Where a page begins and ends.",
    fields: (t) => ({
      hasNextPage: t.exposeBoolean("hasNextPage", {
        description: "Whether more follow. A page may hold fewer than were asked for without being the last.",
      }),
      hasPreviousPage: t.boolean({
        description: "Whether the list has items before this page.",
        resolve: ({ hasPreviousPage }) => hasPreviousPage(),
      }),
      startCursor: t.string({
        nullable: true,
        description: "The cursor of the first item; null for an empty page.",
        resolve: ({ edges }) => edges[0]?.cursor,
      }),
      endCursor: t.exposeString("endCursor", { nullable: true, description: "The next page's `after`." }),
    }),
  });

/** Declares `<name>Edge` and `<name>Connection`. */
export function connectionType<Item>(
  item: ObjectRef<Types, Item> | PothosSchemaTypes.InterfaceRef<Types, Item>,
  { counted }: { counted: boolean },
): ObjectRef<Types, ListConnection<Item>> {
  const type = item as ObjectRef<Types, unknown>;
  const EdgeType = builder.objectRef<Edge<unknown>>(`${item.name}Edge`).implement({
    description: `One \`${item.name}\` and its place in a list.`,
    fields: (t) => ({
      cursor: t.exposeString("cursor", { description: "Pass it as `after` to continue from here." }),
      node: t.field({ type, description: "The item.", resolve: ({ node }) => node }),
    }),
  });
  return builder.objectRef<ListConnection<unknown>>(`${item.name}Connection`).implement({
    description: `One page of a list of \`${item.name}\`.`,
    fields: (t) => ({
      nodes: t.field({
        type: [type],
        description: "The page's items.",
        resolve: async (connection) => (await connection.read()).edges.map(({ node }) => node),
      }),
      edges: t.field({
        type: [EdgeType],
        description: "The page's items, each with its cursor.",
        resolve: async (connection) => (await connection.read()).edges,
      }),
      pageInfo: t.field({
        type: PageInfoType,
        description: "Where the page begins and ends.",
        resolve: async ({ read, hasPreviousPage }) => ({ ...(await read()), hasPreviousPage }),
      }),
      ...(counted && {
        totalCount: t.int({
          description:
            "How many items of the whole list the caller may see. It is counted only when asked for.",
          resolve: (connection) => (connection as Required<ListConnection<unknown>>).count(),
        }),
      }),
    }),
  }) as ObjectRef<Types, ListConnection<Item>>;
}
