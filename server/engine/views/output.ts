import { type Json, parseJson } from "../../../sdk/format/json.js";
import { countValues } from "../../../sdk/format/json-text.js";
import { ERROR_PORT, type PlanNode } from "../../../sdk/format/plan.js";
import type { OutputQuery } from "../../../sdk/model/backend.js";
import type { Message } from "../../../sdk/model/execution.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import type { Emission } from "../../nodes/message.js";
import type { ExecutionRow } from "../../store/executions.js";
import { requireExecution } from "../base/executions.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireNodeOf } from "../catalog/workflows.js";
import { readOutput } from "../journal/read-rows.js";
import { readNodeRuns } from "./nodes.js";
import { pageFrom, pageSize, positionCursor, type SizedEdge } from "./paging.js";

/** Parsed values take more memory than their text, so a page also ends after about a million of them. */
const BYTES_PER_VALUE = 16;

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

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

const resultNodes = ({ plan }: CompiledWorkflow): PlanNode[] =>
  plan.nodes.filter((node) => node.givesResults);

export async function pageOfOutput(
  deps: Deps,
  { executionId, nodeId }: OutputQuery,
  page?: PageRequest,
): Promise<Page<Message>> {
  return outputOf(deps, await requireExecution(deps, executionId), nodeId, page);
}

export async function outputOf(
  deps: Deps,
  execution: ExecutionRow,
  nodeId?: string,
  page: PageRequest = {},
): Promise<Page<Message>> {
  const size = pageSize(page);
  const after = positionCursor(page.after ?? "0");
  const workflow = await deps.catalog.of(execution);
  const nodes = nodeId === undefined ? resultNodes(workflow) : [await requireNodeOf(deps, workflow, nodeId)];
  // A retry past the failure budget withdraws what the node had sent to its error port.
  const budgeted = execution.originId === null ? undefined : nodes.find((node) => node.policy.failureBudget);
  const rerun = budgeted && (await readNodeRuns(deps, execution)).heads[budgeted.index]?.head.rerun;
  async function* edges(): AsyncGenerator<SizedEdge<Message>, void> {
    for await (const entry of readOutput(deps.reads.journal, execution.id, nodes, after)) {
      if (entry.port === ERROR_PORT && entry.position <= (rerun?.withdrawnThrough ?? 0)) continue;
      const { payload } = entry.message;
      const bytes = Math.max(payload.length, countValues(payload) * BYTES_PER_VALUE);
      yield { cursor: String(entry.position), node: messageOf(entry), bytes };
    }
  }
  return pageFrom(edges(), size);
}

export async function countOutput(deps: Deps, { executionId, nodeId }: OutputQuery): Promise<number> {
  const { workflow, runs } = await readNodeRuns(deps, await requireExecution(deps, executionId));
  const nodes = nodeId === undefined ? resultNodes(workflow) : [await requireNodeOf(deps, workflow, nodeId)];
  return nodes.reduce((sum, node) => sum + (runs[node.index]?.emitted ?? 0), 0);
}
