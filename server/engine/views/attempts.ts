import type { PlanNode } from "../../../sdk/format/plan.js";
import { DEFAULT_PORT } from "../../../sdk/format/plan.js";
import type { FailedAttempt, LogLine } from "../../../sdk/model/attempts.js";
import type { OutputQuery } from "../../../sdk/model/backend.js";
import { toFailure } from "../../../sdk/model/failure.js";
import type { Page, PageRequest } from "../../../sdk/model/paging.js";
import type { ExecutionRow } from "../../store/executions.js";
import { toDateTime } from "../base/date-time.js";
import { requireExecution } from "../base/executions.js";
import { pageFrom, pageSize, positionCursor, type SizedEdge } from "../base/paging.js";
import { loadingWith, type PayloadReads } from "../base/reads.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { requireNodeOf } from "../catalog/workflows.js";
import { type AttemptDetails, parseEntries } from "../journal/entries.js";
import { parseHead } from "../journal/head.js";
import { readRows } from "../journal/read-rows.js";
import { bytesInPage, messageOf } from "./output.js";

interface Deps extends Pick<Services, "reads"> {
  readonly catalog: Catalog;
}

/** Stored format 1 does not say what became of a message after its last attempt. */
const USUAL_OUTCOME = { FAIL: "FAILED", CONTINUE: "DROPPED", ROUTE: "SET_ASIDE" } as const;

async function* failedAttempts(
  reads: PayloadReads,
  { id, forkedAtPosition }: ExecutionRow,
  node: PlanNode,
  after: number,
): AsyncGenerator<SizedEdge<FailedAttempt>, void> {
  const filter = { after, events: true, attempts: true };
  let lines: readonly LogLine[] = [];
  let details: AttemptDetails | undefined;
  for await (const row of readRows(reads, id, [node.index], filter)) {
    for (const entry of parseEntries(row, filter)) {
      if (entry.kind === "attempt") details = entry;
      if (entry.kind !== "event") continue;
      const { event, position } = entry;
      if (event.type === "Logged") lines = event.lines;
      if (event.type !== "AttemptFailed") continue;
      const { messageId, attempt, retryAt, failure } = event;
      const {
        input,
        hasLogs,
        outcome = retryAt ? "RETRIED" : USUAL_OUTCOME[node.policy.onError],
      } = details ?? {};
      const logs = hasLogs ? lines : [];
      details = undefined;
      yield {
        cursor: String(position),
        bytes: () => (input ? bytesInPage(input) : 0) + JSON.stringify([logs, failure]).length,
        node: {
          ...{ nodeId: node.id, messageId, attempt, logs, outcome, retryAt },
          at: toDateTime(parseHead(row.head).at),
          input: input ? messageOf({ port: DEFAULT_PORT, message: input }) : null,
          error: toFailure(failure),
          inherited: position <= forkedAtPosition,
        },
      };
    }
  }
}

export async function pageOfAttempts(
  deps: Deps,
  { executionId, nodeId }: Required<OutputQuery>,
  page: PageRequest = {},
): Promise<Page<FailedAttempt>> {
  const [size, after] = [pageSize(page), positionCursor(page.after ?? "0")];
  const execution = await requireExecution(deps, executionId);
  const node = await requireNodeOf(deps, await deps.catalog.of(execution), nodeId);
  return deps.reads.forCallers.collect((load) =>
    pageFrom(failedAttempts(loadingWith(deps.reads, load), execution, node, after), size),
  );
}
