import type { FailedAttempt, NodeRun, Page } from "millrace/client";
import { LARGEST_PAGE } from "../../../sdk/model/paging.js";
import { client } from "../app/server.js";

/** Without the messages, which may be large. */
const OUTCOMES = `query ($id: ID!, $nodeId: ID!, $first: Int, $after: String) {
  execution(id: $id) {
    attempts(nodeId: $nodeId, first: $first, after: $after) {
      edges { cursor node { outcome } }
      pageInfo { hasNextPage }
    }
  }
}`;

interface Outcomes {
  readonly edges: Page<Pick<FailedAttempt, "outcome">>["edges"];
  readonly pageInfo: { readonly hasNextPage: boolean };
}

/**
 * Returns the cursor of the last attempt whose message a redo has run again, or null if there is none. A redo takes all
 * the messages that a node had dropped or set aside, so those that the node counts now are the latest of such attempts.
 */
export async function findLastRedone(
  id: string,
  { nodeId, dropped, setAside }: NodeRun,
  signal: AbortSignal,
): Promise<string | null> {
  const cursors: string[] = [];
  for (let after: string | undefined, hasMore = true; hasMore; ) {
    signal.throwIfAborted();
    const { execution } = await client.request<{ execution: { attempts: Outcomes } | null }>(OUTCOMES, {
      id,
      nodeId,
      first: LARGEST_PAGE,
      after,
    });
    const { edges = [], pageInfo } = execution?.attempts ?? {};
    for (const { cursor, node } of edges)
      if (node.outcome === "DROPPED" || node.outcome === "SET_ASIDE") cursors.push(cursor);
    [after, hasMore] = [edges.at(-1)?.cursor, pageInfo?.hasNextPage ?? false];
  }
  return cursors.at(-1 - dropped - setAside) ?? null;
}
