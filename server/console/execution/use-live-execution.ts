import { type ExecutionState, mayBeContinued } from "millrace/client";
import { useExecution } from "millrace/react";
import { client } from "../app/server.js";
import { type Reading, useRead } from "../app/use-read.js";

export function useLiveExecution(id: string): Reading<ExecutionState> {
  const { execution, error } = useExecution(client, id, { follow: false });
  // The subscription ends with the execution, so what happens to it afterwards is read.
  const isOpen = execution !== undefined && mayBeContinued(execution);
  const { value: later } = useRead(
    ["aftermath", id, isOpen],
    async () => (isOpen ? client.get(id).summary() : null),
    {
      everyMs: 3000,
      isFinal: (summary) => !summary || !mayBeContinued(summary),
    },
  );
  return { value: execution && later ? { ...execution, ...later } : execution, error };
}
