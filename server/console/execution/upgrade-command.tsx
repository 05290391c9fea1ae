import { CircleArrowUp } from "lucide-react";
import type { ExecutionState } from "millrace/client";
import { type ReactNode, useId, useState } from "react";
import { client, isRefusal } from "../app/server.js";
import { useWorkflow } from "../workflows/use-workflows.js";
import { type Command, CommandButton } from "./command-button.js";

/** Shown while the workflow's current version is not the execution's. */
export function UpgradeCommand({ execution }: { execution: ExecutionState }): ReactNode {
  const { value: current } = useWorkflow(execution);
  const [chosen, setChosen] = useState("");
  const selectId = useId();
  if (!current || current.version === execution.version) return null;

  // The ids that the builder generates begin with `$`. Of those, only the start is a place to run from.
  const nodeIds = current.definition.nodes
    .map(({ nodeId }) => nodeId)
    .filter((nodeId) => nodeId === "$start" || !nodeId.startsWith("$"));
  const from = nodeIds.find((nodeId) => nodeId === chosen);
  const send: Command["send"] = () => client.get(execution.id).upgrade({ from });
  const command: Command = {
    label: "Upgrade",
    icon: CircleArrowUp,
    isPrimary: execution.held,
    send,
    warning: from
      ? `It moves to the current version, and runs “${from}” and the nodes after it again, even if they have run before.`
      : "It moves to the current graph of its revision. New nodes behind it count as passed, and do not run.",
    alternative: (refusal) => (isRefusal(refusal, "CANNOT_UPGRADE") ? { label: "Upgrade", send } : undefined),
    fields: (
      <div className="field">
        <div className="label">
          <label htmlFor={selectId}>Run again from</label>
        </div>
        <select id={selectId} value={from ?? ""} onChange={(event) => setChosen(event.target.value)}>
          <option value="">No node: continue where it is</option>
          {nodeIds.map((nodeId) => (
            <option key={nodeId} value={nodeId}>
              {nodeId}
            </option>
          ))}
        </select>
      </div>
    ),
  };
  return <CommandButton executionId={execution.id} command={command} />;
}
