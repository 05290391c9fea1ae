import type { ObjectRef } from "@pothos/core";
import type { Page } from "../../sdk/client/model.js";
import { builder } from "./builder.js";
import type { Context } from "./context.js";
import { keep } from "./guards.js";

type Types = typeof builder.$inferSchemaTypes;
type Edge<Item> = Page<Item>["edges"][number];

interface PageInfo {
  readonly hasNextPage: boolean;
  readonly endCursor: string | null;
}

interface Source<Item> {
  page(): Page<Item> | Promise<Page<Item>>;
  count?(): Promise<number>;
  /** Items that fail this are left out. */
  visible?(item: Item): unknown;
}

/** A page that is read only if it is asked for, and then once. */
export interface Connection<Item> {
  read(): Promise<PageInfo & { readonly edges: readonly Edge<Item>[] }>;
  count?(): Promise<number>;
}

export function connect<Item>({ budget }: Context, { page, count, visible }: Source<Item>): Connection<Item> {
  const load: Connection<Item>["read"] = async () => {
    const { edges, hasNextPage } = await budget.read(page);
    budget.spend(edges.length);
    return {
      edges: visible ? await keep(edges, ({ node }) => visible(node)) : edges,
      hasNextPage,
      endCursor: edges.at(-1)?.cursor ?? null,
    };
  };
  let loaded: ReturnType<typeof load> | undefined;
  return { read: () => (loaded ??= load()), count };
}

export const pageArguments = builder.args((t) => ({
  first: t.int({ description: "How many to give: 100 unless given, and at most 1,000." }),
  after: t.string({ description: "Go on after this cursor." }),
}));

const PageInfoType = builder.objectRef<PageInfo>("PageInfo").implement({
  description: "Where a page ends.",
  fields: (t) => ({
    hasNextPage: t.exposeBoolean("hasNextPage", {
      description: "Whether more follow. A page may hold fewer than were asked for without being the last.",
    }),
    endCursor: t.exposeString("endCursor", { nullable: true, description: "The next page's `after`." }),
  }),
});

/** Declares `<name>Edge` and `<name>Connection`. */
export function connectionType<Item>(
  item: ObjectRef<Types, Item> | PothosSchemaTypes.InterfaceRef<Types, Item>,
  { counted }: { counted: boolean },
): ObjectRef<Types, Connection<Item>> {
  const type = item as ObjectRef<Types, unknown>;
  const EdgeType = builder.objectRef<Edge<unknown>>(`${item.name}Edge`).implement({
    description: `One \`${item.name}\` and its place in a list.`,
    fields: (t) => ({
      cursor: t.exposeString("cursor", { description: "Pass it as `after` to go on from here." }),
      node: t.field({ type, description: "The item.", resolve: ({ node }) => node }),
    }),
  });
  return builder.objectRef<Connection<unknown>>(`${item.name}Connection`).implement({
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
        description: "Where the page ends.",
        resolve: (connection) => connection.read(),
      }),
      ...(counted && {
        totalCount: t.int({
          description: "How many the whole list holds. It is counted only when asked for.",
          resolve: (connection) => (connection as Required<Connection<unknown>>).count(),
        }),
      }),
    }),
  }) as ObjectRef<Types, Connection<Item>>;
}
