import type { DeployedWorkflow, ExecutionState, NodeRun } from "millrace/client";
import { type ReactNode, useState } from "react";
import { type NodeDefinition, NodeOptions, NodePanel } from "../graph/node-panel.js";
import { FailureText, Notice } from "../ui/notice.js";
import { formatCount } from "../ui/numbers.js";
import { Fact } from "../ui/section.js";
import { StatusBadge } from "../ui/status.js";
import { Tabs } from "../ui/tabs.js";
import { AlikeFailures } from "./alike-failures.js";
import { NodeCommands } from "./commands.js";
import { EventLog } from "./event-log.js";
import { FailedItems, hasFailedItems } from "./failed-items.js";
import { Messages } from "./messages.js";
import { NodeInput } from "./node-input.js";
import { Waits } from "./waits.js";

interface NodeRunPanelProps {
  execution: ExecutionState;
  definition: DeployedWorkflow["definition"];
  node: NodeDefinition;
  run: NodeRun;
}

export function NodeRunPanel({ execution, definition, node, run }: NodeRunPanelProps): ReactNode {
  const { nodeId, status, error, received, emitted, dropped, setAside, replayed } = run;
  const output = <Messages execution={execution} nodeId={nodeId} empty="It has emitted nothing." />;
  const logs = (
    <EventLog execution={execution} nodeId={nodeId} types={["Logged"]} empty="It has logged nothing." />
  );
  // A failure that comes while the panel is open does not change the tab.
  const [usualTab] = useState(hasFailedItems(run) ? "failures" : "output");
  return (
    <NodePanel node={node} badge={<StatusBadge status={status} />}>
      <NodeCommands execution={execution} run={run} definition={definition} />
      <Waits execution={execution} nodeId={nodeId} />
      {error && (
        <Notice tone="failure">
          <FailureText failure={error} />
          <div className="actions">
            {execution.error?.nodeId === nodeId && <AlikeFailures execution={execution} />}
          </div>
        </Notice>
      )}
      <dl className="facts">
        <Fact name="Received">{formatCount(received)}</Fact>
        <Fact name="Emitted">{formatCount(emitted)}</Fact>
        <Fact name="Dropped">{dropped > 0 && formatCount(dropped)}</Fact>
        <Fact name="Set aside">{setAside > 0 && formatCount(setAside)}</Fact>
        <Fact name="Replayed">{replayed && "Kept from the origin, not run again"}</Fact>
      </dl>
      <div>
        <Tabs
          label="Node"
          parameter="detail"
          usual={usualTab}
          views={{
            input: { label: "Input", content: <NodeInput {...{ execution, definition, run }} /> },
            output: { label: "Output", content: output },
            failures: { label: "Failures", content: <FailedItems execution={execution} run={run} /> },
            logs: { label: "Logs", content: logs },
            events: { label: "Events", content: <EventLog execution={execution} nodeId={nodeId} /> },
            options: { label: "Options", content: <NodeOptions node={node} /> },
          }}
        />
      </div>
    </NodePanel>
  );
}
