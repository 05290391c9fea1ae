import { type ExecutionSummary, hasEnded, mayBeContinued } from "millrace/client";
import { client } from "../app/server.js";
import { type Reading, useRead } from "../app/use-read.js";

/** One row's execution, read again for as long as it may change. Without an id it reads nothing. */
export function useSummary(id: string | undefined): Reading<ExecutionSummary> {
  return useRead(["summary", id], () => client.get(id as string).summary(), {
    isOff: id === undefined,
    everyMs: 2000,
    isFinal: (execution) => hasEnded(execution.status) && !mayBeContinued(execution),
  });
}
