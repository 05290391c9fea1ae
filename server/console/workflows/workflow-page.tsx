import { Search } from "lucide-react";
import type { DeployedWorkflow, ExecutionSummary, Page } from "millrace/client";
import type { ReactNode } from "react";
import { ReadOnlyNote } from "../app/read-only-note.js";
import { links, useRoute, type WorkflowAddress } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { useMayOperate } from "../app/viewer.js";
import { ExecutionRow, ExecutionRows, useSteadyExecutions } from "../executions/execution-rows.js";
import { Graph } from "../graph/graph.js";
import { NodeOptions, NodePanel } from "../graph/node-panel.js";
import { PageHeader } from "../ui/page-header.js";
import { Fact, Section } from "../ui/section.js";
import { Empty, Loaded } from "../ui/states.js";
import { StatusBadge } from "../ui/status.js";
import { NextTicks } from "./schedules-page.js";
import { StartForm } from "./start-form.js";
import { addressOf, nameOf, useWorkflow } from "./use-workflows.js";
import { WorkflowCommands } from "./workflow-commands.js";

export function WorkflowPage(address: WorkflowAddress): ReactNode {
  return (
    <Loaded reading={useWorkflow(address)}>
      {(workflow) =>
        workflow ? (
          <WorkflowView workflow={workflow} />
        ) : (
          <Empty icon={Search} title="There is no such workflow">
            “{nameOf(address)}” is not one of this server’s <a href={links.workflows()}>workflows</a>.
          </Empty>
        )
      }
    </Loaded>
  );
}

function WorkflowView({ workflow }: { workflow: DeployedWorkflow }): ReactNode {
  const { definition, version } = workflow;
  const address = addressOf(workflow);
  const { parameters } = useRoute();
  const node = definition.nodes.find(({ nodeId }) => nodeId === parameters.node);
  const mayOperate = useMayOperate();
  const heading = (
    <>
      {nameOf(address)}
      <span role="status">{workflow.paused && <StatusBadge status="PAUSED" />}</span>
    </>
  );
  return (
    <div className="workbench">
      <PageHeader title={nameOf(address)} heading={heading} subtitle={definition.description}>
        <a className="button" href={links.executions(address)}>
          All executions
        </a>
        <WorkflowCommands workflow={workflow} />
      </PageHeader>
      <div className="stage">
        <Graph key={version} workflow={workflow} />
      </div>
      {node && (
        <NodePanel key={node.nodeId} node={node}>
          <Section title="Options">
            <NodeOptions node={node} />
          </Section>
        </NodePanel>
      )}
      {/* Hidden rather than removed, so that looking at a node keeps the outcome of a start. */}
      <aside className="side" data-scroll="overview" hidden={node !== undefined}>
        {mayOperate ? <StartForm workflow={workflow} /> : <ReadOnlyNote action="start executions" />}
        <RecentExecutions {...address} />
        <Section title="Details">
          <dl className="facts">
            <Fact name="Version">
              <code>{version}</code>
            </Fact>
            <Fact name="Revision">{definition.revision ?? 1}</Fact>
            <Fact name="Schedule">{definition.schedules?.length ? <NextTicks {...address} /> : null}</Fact>
          </dl>
        </Section>
      </aside>
    </div>
  );
}

function RecentExecutions(address: WorkflowAddress): ReactNode {
  const recent = useRead(["recent", address], () => client.executions({ ...address, first: 5 }), {
    everyMs: 2000,
  });
  return <Loaded reading={recent}>{(page) => <RecentRows page={page} />}</Loaded>;
}

function RecentRows({ page }: { page: Page<ExecutionSummary> }): ReactNode {
  const list = useSteadyExecutions("recent", page);
  return (
    <div {...list.area}>
      <Section title="Recent executions" aside={list.updateButton}>
        {list.rows.length === 0 && <p className="muted">It has not run yet.</p>}
        <ol className="rows">
          <ExecutionRows list={list}>{(execution) => <ExecutionRow execution={execution} />}</ExecutionRows>
        </ol>
      </Section>
    </div>
  );
}
