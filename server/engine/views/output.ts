import type { Json, JsonObject } from "../../../sdk/format/json.js";
import { ERROR_PORT, type PlanNode } from "../../../sdk/format/plan.js";
import type { OutputQuery } from "../../../sdk/model/backend.js";
import type { Message } from "../../../sdk/model/execution.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import { copyMetadata, type Emission, type RawMessage, sizeOf } from "../../nodes/message.js";
import { copyValueOnce, valueCountOf } from "../../payloads/payload.js";
import type { ExecutionRow } from "../../store/executions.js";
import { requireExecution } from "../base/executions.js";
import { pageFrom, pageSize, positionCursor, type SizedEdge } from "../base/paging.js";
import { loadingWith, type PayloadReads } from "../base/reads.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { requireNodeOf } from "../catalog/workflows.js";
import { readOutput } from "../journal/read-rows.js";
import { readNodeRuns } from "./nodes.js";

/** Parsed values take more memory than their text, so a page also ends after about a million of them. */
const BYTES_PER_VALUE = 16;

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

export function messageOf({ port, message: { envelope, payload } }: Emission): Message {
  let parsed: Json | undefined;
  let metadata: JsonObject | undefined;
  return {
    id: envelope.id,
    traceId: envelope.traceId,
    correlationId: envelope.correlationId ?? null,
    sequenceNumber: envelope.sequenceNumber ?? null,
    sequenceSize: envelope.sequenceSize ?? null,
    port,
    get metadata(): JsonObject {
      metadata ??= copyMetadata(envelope);
      return metadata;
    },
    get payload(): Json {
      parsed ??= copyValueOnce(payload);
      return parsed;
    },
  };
}

export function bytesInPage(message: RawMessage): number {
  return Math.max(sizeOf(message), valueCountOf(message.payload) * BYTES_PER_VALUE);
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
  // A redo, or a retry past the failure budget, withdraws what the node had sent to its error port.
  const routing =
    execution.originId === null ? undefined : nodes.find((node) => node.policy.onError === "ROUTE");
  const rerun = routing && (await readNodeRuns(deps, execution)).heads[routing.index]?.head.rerun;
  async function* edges(reads: PayloadReads): AsyncGenerator<SizedEdge<Message>, void> {
    for await (const entry of readOutput(reads, execution.id, nodes, after)) {
      if (entry.port === ERROR_PORT && entry.position <= (rerun?.withdrawnThrough ?? 0)) continue;
      yield {
        cursor: String(entry.position),
        node: messageOf(entry),
        bytes: () => bytesInPage(entry.message),
      };
    }
  }
  return deps.reads.forCallers.collect((load) => pageFrom(edges(loadingWith(deps.reads, load)), size));
}

export async function countOutput(deps: Deps, { executionId, nodeId }: OutputQuery): Promise<number> {
  const { workflow, runs } = await readNodeRuns(deps, await requireExecution(deps, executionId));
  const nodes = nodeId === undefined ? resultNodes(workflow) : [await requireNodeOf(deps, workflow, nodeId)];
  return nodes.reduce((sum, node) => sum + (runs[node.index]?.emitted ?? 0), 0);
}
