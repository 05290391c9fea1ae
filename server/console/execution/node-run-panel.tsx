import type { DeployedWorkflow, ExecutionState, NodeRun } from "millrace/client";
import type { ReactNode } from "react";
import { type NodeDefinition, NodeOptions, NodePanel } from "../graph/node-panel.js";
import { FailureText, Notice } from "../ui/notice.js";
import { formatCount } from "../ui/numbers.js";
import { Fact } from "../ui/section.js";
import { StatusBadge } from "../ui/status.js";
import { Tabs } from "../ui/tabs.js";
import { NodeCommands } from "./commands.js";
import { EventLog } from "./event-log.js";
import { Messages } from "./messages.js";
import { Waits } from "./waits.js";

interface NodeRunPanelProps {
  execution: ExecutionState;
  definition: DeployedWorkflow["definition"];
  node: NodeDefinition;
  run: NodeRun;
}

export function NodeRunPanel({ execution, definition, node, run }: NodeRunPanelProps): ReactNode {
  const { nodeId, status, error, received, emitted, replayed } = run;
  const output = <Messages execution={execution} nodeId={nodeId} empty="It has emitted nothing." />;
  const attempts = (
    <EventLog
      execution={execution}
      nodeId={nodeId}
      types={["AttemptFailed"]}
      empty="No attempt has failed."
    />
  );
  return (
    <NodePanel node={node} badge={<StatusBadge status={status} />}>
      <NodeCommands execution={execution} run={run} definition={definition} />
      <Waits execution={execution} nodeId={nodeId} />
      {error && (
        <Notice tone="failure">
          <FailureText failure={error} />
        </Notice>
      )}
      <dl className="facts">
        <Fact name="Received">{formatCount(received)}</Fact>
        <Fact name="Emitted">{formatCount(emitted)}</Fact>
        <Fact name="Replayed">{replayed && "Kept from the origin, not run again"}</Fact>
      </dl>
      <div>
        <Tabs
          label="Node"
          parameter="detail"
          views={{
            output: { label: "Output", content: output },
            attempts: { label: "Attempts", content: attempts },
            events: { label: "Events", content: <EventLog execution={execution} nodeId={nodeId} /> },
            options: { label: "Options", content: <NodeOptions node={node} /> },
          }}
        />
      </div>
    </NodePanel>
  );
}
