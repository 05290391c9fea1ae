import { SUMMARY_FIELDS } from "../../model/execution.js";
import type { Page, PageRequest } from "../../model/paging.js";

// Each selection has exactly the fields of the type of the same name in the model.

const FAILURE = "{ name message code nodeId stack causes { name message code } }";

const NESTED: Partial<Record<string, string>> = { error: FAILURE, undo: "{ status total done failed }" };

export const EXECUTION = SUMMARY_FIELDS.map((field) => [field, NESTED[field] ?? []].flat().join(" ")).join(
  " ",
);
export const UNDO = `nodeId status undoes childId attempts error ${FAILURE} retryAt`;
export const NODE_RUN = `nodeId type status replayed received emitted dropped setAside error ${FAILURE}`;
export const MESSAGE =
  "id: messageId traceId correlationId sequenceNumber sequenceSize port payload metadata";
const LOG_LINE = "{ at level message fields }";
export const ATTEMPT = `nodeId messageId attempt at input { ${MESSAGE} } error ${FAILURE} logs ${LOG_LINE} outcome retryAt inherited`;
export const WAIT = "id: waitId executionId nodeId name names decisions since expiresAt";
export const WORKFLOW = "id: workflowId namespace version definition inputSchema signalSchemas paused";
export const OUTCOME_GROUP = "namespace workflowId outcome reason count executionId";
export const LIMITS =
  "maxConcurrent maxConcurrentPerWorkflow maxConcurrentPerNamespace onLimit queueCapacity";

export const EVENT = `type cursor at executionId workflowId inherited
  ... on NodeEvent { nodeId }
  ... on ExecutionEnded { status error ${FAILURE} }
  ... on ExecutionMoved { fromVersion toVersion addedBehind removedBehind byHand fromNodeId }
  ... on NodeEnded { nodeStatus error ${FAILURE} }
  ... on MessageEmitted { message { ${MESSAGE} } }
  ... on ProgressReported { messageId attempt workId data }
  ... on Logged { messageId attempt lines ${LOG_LINE} dropped }
  ... on AttemptFailed { messageId attempt failure ${FAILURE} retryAt }
  ... on WaitOpened { waitId name names expiresAt }
  ... on SignalTaken { waitId name decision data by }
  ... on WaitTimedOut { waitId name }
  ... on SignalExpired { name }
  ... on SignalRefused { name code reason }
  ... on ChildStarted { childId }
  ... on IterationEnded { messageId iteration }`;

export interface RelayPage<Item> {
  readonly edges: Page<Item>["edges"];
  readonly pageInfo: { readonly hasNextPage: boolean; readonly endCursor: string | null };
}

export function relayPage(item: string): string {
  return `{ edges { cursor node { ${item} } } pageInfo { hasNextPage endCursor } }`;
}

export const PAGE = { first: "Int", after: "String" };

/** A nested connection, paged by the variables in `PAGE`. */
export function pageField(name: string, item: string, otherArguments = ""): string {
  return `${name}(first: $first, after: $after ${otherArguments}) ${relayPage(item)}`;
}

export function pageOf<Item>({ edges, pageInfo }: RelayPage<Item>): Page<Item> {
  return { edges, hasNextPage: pageInfo.hasNextPage };
}

/**
 * A server ends a page early after many rows that the caller may not see. A `Page` is continued from its last edge,
 * so this reads on until there is one or the list ends.
 */
export async function readPage<Item>(
  { first, after }: PageRequest,
  read: (page: PageRequest) => Promise<RelayPage<Item>>,
): Promise<Page<Item>> {
  const page = await read({ first, after });
  const { hasNextPage, endCursor } = page.pageInfo;
  if (page.edges.length > 0 || !hasNextPage || endCursor === null) return pageOf(page);
  return readPage({ first, after: endCursor }, read);
}
