import type { ExecutionState, NodeRun } from "millrace/client";
import type { ReactNode } from "react";
import { ApprovalList } from "../approvals/approval-list.js";
import { type NodeDefinition, NodeOptions, NodePanel } from "../graph/node-panel.js";
import { FailureText, Notice } from "../ui/notice.js";
import { formatCount } from "../ui/numbers.js";
import { Fact } from "../ui/section.js";
import { StatusBadge } from "../ui/status.js";
import { Tabs } from "../ui/tabs.js";
import { NodeCommands } from "./commands.js";
import { EventLog } from "./event-log.js";
import { Messages } from "./messages.js";

interface NodeRunPanelProps {
  execution: ExecutionState;
  node: NodeDefinition;
  run: NodeRun;
}

export function NodeRunPanel({ execution, node, run }: NodeRunPanelProps): ReactNode {
  const { nodeId, status, error, received, emitted, replayed } = run;
  const isAsking = execution.waits.some((wait) => wait.nodeId === nodeId) && !execution.continuedAsId;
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
      {error && (
        <Notice tone="failure">
          <FailureText failure={error} />
        </Notice>
      )}
      {isAsking && <ApprovalList key={execution.version} filter={{ executionId: execution.id }} size={3} />}
      <dl className="facts">
        <Fact name="Received">{formatCount(received)}</Fact>
        <Fact name="Emitted">{formatCount(emitted)}</Fact>
        <Fact name="Replayed">{replayed && "Kept from the origin, not run again"}</Fact>
      </dl>
      <div className="actions">
        <NodeCommands execution={execution} run={run} />
      </div>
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
