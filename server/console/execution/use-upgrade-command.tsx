import { CircleArrowUp } from "lucide-react";
import { type ExecutionState, hasEnded } from "millrace/client";
import { useId, useState } from "react";
import type { Command } from "../app/command-button.js";
import { client, isRefusal } from "../app/server.js";
import { shortId } from "../executions/execution-link.js";
import { useWorkflow } from "../workflows/use-workflows.js";

/** Applies while the execution is live, and the workflow's current version is not its own. */
export function useUpgradeCommand(execution: ExecutionState): Command | false {
  const { value: current } = useWorkflow(execution);
  const [chosen, setChosen] = useState("");
  const selectId = useId();
  if (!current || current.version === execution.version || hasEnded(execution.status)) return false;

  // The ids that the builder generates begin with `$`. Of those, only the start is a place to run from.
  const nodeIds = current.definition.nodes
    .map(({ nodeId }) => nodeId)
    .filter((nodeId) => nodeId === "$start" || !nodeId.startsWith("$"));
  const from = nodeIds.find((nodeId) => nodeId === chosen);
  const send: Command["send"] = async () => {
    const handle = client.get(execution.id);
    // An upgrade has no idempotency key, and a repeat would run the nodes after `from` once more.
    if ((await handle.summary()).version !== execution.version)
      return { text: `${shortId(execution.id)} had already moved to another version.` };
    await handle.upgrade({ from });
    return { text: `Upgraded ${shortId(execution.id)}.` };
  };
  return {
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
}
