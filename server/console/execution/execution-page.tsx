import "./execution.css";
import { Search } from "lucide-react";
import type { ExecutionState } from "millrace/client";
import { useExecution } from "millrace/react";
import type { ReactNode } from "react";
import { links, useRoute } from "../app/routes.js";
import { client, isRefusal } from "../app/server.js";
import { shortId } from "../executions/execution-link.js";
import { Graph } from "../graph/graph.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { ExecutionBadge } from "../ui/status.js";
import { Tabs } from "../ui/tabs.js";
import { nameOf, useWorkflow } from "../workflows/use-workflows.js";
import { ExecutionCommands } from "./commands.js";
import { EventLog } from "./event-log.js";
import { NodeRunPanel } from "./node-run-panel.js";
import { Overview } from "./overview.js";
import { Timeline } from "./timeline.js";
import { useMarks } from "./use-marks.js";

export function ExecutionPage({ id }: { id: string }): ReactNode {
  const { execution, error } = useExecution(client, id, { follow: false });
  if (isRefusal(error, "NOT_FOUND")) {
    return (
      <Empty icon={Search} title="There is no such execution">
        The id may be mistyped, or retention may have removed it.{" "}
        <a href={links.executions()}>Show all executions</a>
      </Empty>
    );
  }
  return (
    <Loaded reading={{ value: execution, error }}>{(shown) => <ExecutionView execution={shown} />}</Loaded>
  );
}

function ExecutionView({ execution }: { execution: ExecutionState }): ReactNode {
  const workflow = useWorkflow(execution, execution.version);
  const { parameters } = useRoute();
  const run = execution.nodes.find(({ nodeId }) => nodeId === parameters.node);
  const definition = workflow.value?.definition;
  const node = definition?.nodes.find(({ nodeId }) => nodeId === parameters.node);
  const marks = useMarks(execution);
  const heading = (
    <>
      <a href={links.workflow(execution)}>{nameOf(execution)}</a>
      <code className="muted">{shortId(execution.id)}</code>
      <span role="status">
        <ExecutionBadge execution={execution} />
      </span>
    </>
  );
  const graph = (
    <Loaded reading={workflow}>
      {(found) =>
        found && <Graph key={found.version} workflow={found} runs={execution.nodes} marks={marks} />
      }
    </Loaded>
  );
  return (
    <div className="workbench">
      <PageHeader title={`${nameOf(execution)} ${shortId(execution.id)}`} heading={heading}>
        <ExecutionCommands execution={execution} />
      </PageHeader>
      <div className="stage">
        <Tabs
          label="View"
          parameter="view"
          views={{
            graph: { label: "Graph", content: graph },
            timeline: { label: "Timeline", content: <Timeline execution={execution} /> },
            events: { label: "Events", content: <EventLog execution={execution} /> },
          }}
        />
      </div>
      {definition && node && run && (
        <NodeRunPanel key={run.nodeId} {...{ execution, definition, node, run }} />
      )}
      {/* Hidden rather than removed, so that looking at a node keeps the cards that have closed. */}
      <aside className="side" aria-label="Overview" data-scroll="overview" hidden={Boolean(node)}>
        <Overview execution={execution} />
      </aside>
    </div>
  );
}
