import type { Message, Page, PageRequest } from "millrace/client";
import { LARGEST_PAGE } from "../../../sdk/model/paging.js";
import { keep, recall } from "../app/kept.js";
import { client } from "../app/server.js";
import { readMatching } from "./read-matching.js";

export type ShownMessage = Pick<Message<unknown>, "port" | "payload" | "metadata">;

export interface MessageSource {
  readonly id: string;
  readonly version: string;
  /** Without it, the execution's results. */
  readonly nodeId?: string;
}

const WHOLE = "cursor node { port payload metadata }";

async function readEdges(
  { id, nodeId }: MessageSource,
  selection: string,
  page: PageRequest,
): Promise<Page<ShownMessage>> {
  type List = { list: Pick<Page<ShownMessage>, "edges"> & { pageInfo: { hasNextPage: boolean } } };
  const list = `(first: $first, after: $after) { edges { ${selection} } pageInfo { hasNextPage } }`;
  const { execution } = await client.request<{ execution: (List & { node?: List | null }) | null }>(
    nodeId === undefined
      ? `query ($id: ID!, $first: Int, $after: String) { execution(id: $id) { list: results${list} } }`
      : `query ($id: ID!, $nodeId: ID!, $first: Int, $after: String) {
          execution(id: $id) { node(id: $nodeId) { list: output${list} } }
        }`,
    { id, nodeId, ...page },
  );
  const found = (execution?.node ?? execution)?.list;
  return { edges: found?.edges ?? [], hasNextPage: found?.pageInfo.hasNextPage ?? false };
}

/** Reads the messages after the first `skipped`, with their numbers in place of the server's cursors. */
async function readAfter(
  source: MessageSource,
  skipped: number,
  first: number,
  signal: AbortSignal,
): Promise<Page<ShownMessage>> {
  const cursors = recall<Map<number, string>>(["cursors", source]) ?? new Map<number, string>();
  keep(["cursors", source], cursors);
  let at = Math.max(0, ...[...cursors.keys()].filter((number) => number <= skipped));
  async function advance(selection: string, count: number): Promise<Page<ShownMessage>> {
    signal.throwIfAborted();
    const page = await readEdges(source, selection, { first: count, after: cursors.get(at) });
    at += page.edges.length;
    const last = page.edges.at(-1);
    if (last) cursors.set(at, last.cursor);
    return page;
  }
  // The API continues only from a cursor, so a jump reads the cursors in between, without their messages.
  for (let hasMore = true; at < skipped; ) {
    if (!hasMore) return { edges: [], hasNextPage: false };
    hasMore = (await advance("cursor", Math.min(skipped - at, LARGEST_PAGE))).hasNextPage;
  }
  const { edges, hasNextPage } = await advance(WHOLE, first);
  return {
    edges: edges.map(({ node }, index) => ({ cursor: String(skipped + index + 1), node })),
    hasNextPage,
  };
}

/** Which of a node's messages are wanted. */
export interface MessageFilter {
  /** Text that the payload has. */
  readonly search: string;
  readonly hasPort?: (port: string) => boolean;
}

/** A page of messages whose cursors are their numbers, from 1. */
export async function readMessages(
  source: MessageSource,
  { search, hasPort }: MessageFilter,
  page: PageRequest,
  signal: AbortSignal,
): Promise<Page<ShownMessage>> {
  const read = ({ first = LARGEST_PAGE, after = "0" }: PageRequest): Promise<Page<ShownMessage>> =>
    readAfter(source, Number(after), first, signal);
  if (search === "" && !hasPort) return read(page);
  // Payloads are shown with a space after each colon and comma, and may be searched for with or without.
  const plain = (text: string): string => text.toLowerCase().replaceAll(/([:,]) /g, "$1");
  const wanted = plain(search);
  const isWanted = ({ port, payload }: ShownMessage): boolean =>
    (hasPort?.(port) ?? true) && plain(JSON.stringify(payload)).includes(wanted);
  return readMatching(read, isWanted, page, signal);
}
