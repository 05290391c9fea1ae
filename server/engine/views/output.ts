import { type Json, parseJson } from "../../../sdk/format/json.js";
import { ERROR_PORT, type Plan, type PlanNode, SPLIT_PORT } from "../../../sdk/format/plan.js";
import type { OutputQuery } from "../../../sdk/model/backend.js";
import type { Message } from "../../../sdk/model/execution.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import type { Emission } from "../../nodes/message.js";
import type { ExecutionRow } from "../../store/executions.js";
import type { Core } from "../core.js";
import { parseEntries } from "../journal/entries.js";
import { readRows } from "../journal/read-rows.js";
import { requireExecution, requireNode } from "../refusals.js";
import { readNodeRuns } from "./node-runs.js";
import { pageFrom, pageSize, positionCursor, type SizedEdge } from "./paging.js";

export const isVisiblePort = (port: string): boolean => port !== SPLIT_PORT;

export function messageOf({ port, message: { envelope, payload } }: Emission): Message {
  let parsed: Json | undefined;
  return {
    id: envelope.id,
    traceId: envelope.traceId,
    correlationId: envelope.correlationId ?? null,
    sequenceNumber: envelope.sequenceNumber ?? null,
    sequenceSize: envelope.sequenceSize ?? null,
    port,
    metadata: envelope.metadata,
    get payload(): Json {
      parsed ??= parseJson(payload);
      return parsed;
    },
  };
}

/** What these nodes emitted after a position, in order. */
export async function* readOutput(
  core: Core,
  executionId: string,
  nodes: readonly PlanNode[],
  after: number,
): AsyncGenerator<Emission & { position: number }, void> {
  const filter = { after, ports: isVisiblePort };
  for await (const row of readRows(
    core.reads.journal,
    executionId,
    nodes.map((node) => node.index),
    after,
  )) {
    for (const entry of parseEntries(row, filter)) if (entry.kind === "message") yield entry;
  }
}

function nodesOf(plan: Plan, nodeId: string | undefined): PlanNode[] {
  return nodeId === undefined ? plan.nodes.filter((node) => node.givesResults) : [requireNode(plan, nodeId)];
}

export async function pageOfOutput(
  core: Core,
  { executionId, nodeId }: OutputQuery,
  page?: PageRequest,
): Promise<Page<Message>> {
  return outputOf(core, await requireExecution(core, executionId), nodeId, page);
}

export async function outputOf(
  core: Core,
  execution: ExecutionRow,
  nodeId?: string,
  page: PageRequest = {},
): Promise<Page<Message>> {
  const size = pageSize(page);
  const after = positionCursor(page.after ?? "0");
  const { plan } = await core.catalog.program(execution.definitionId);
  const nodes = nodesOf(plan, nodeId);
  // A retry past the failure budget withdraws what the node had sent to its error port.
  const budgeted = execution.originId === null ? undefined : nodes.find((node) => node.policy.failureBudget);
  const rerun = budgeted && (await readNodeRuns(core, execution)).heads[budgeted.index]?.head.rerun;
  async function* edges(): AsyncGenerator<SizedEdge<Message>, void> {
    for await (const entry of readOutput(core, execution.id, nodes, after)) {
      if (entry.port === ERROR_PORT && entry.position <= (rerun?.withdrawnThrough ?? 0)) continue;
      yield { cursor: String(entry.position), node: messageOf(entry), bytes: entry.message.payload.length };
    }
  }
  return pageFrom(edges(), size);
}

export async function countOutput(core: Core, { executionId, nodeId }: OutputQuery): Promise<number> {
  const { plan, runs } = await readNodeRuns(core, await requireExecution(core, executionId));
  return nodesOf(plan, nodeId).reduce((sum, node) => sum + (runs[node.index]?.emitted ?? 0), 0);
}
