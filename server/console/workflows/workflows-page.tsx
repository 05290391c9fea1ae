import "./workflows.css";
import { CalendarClock, Hand, Search, Workflow } from "lucide-react";
import type { DeployedWorkflow } from "millrace/client";
import type { ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { links } from "../app/routes.js";
import { countOf } from "../ui/numbers.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { StatusBadge } from "../ui/status.js";
import { addressOf, nameOf, useWorkflows } from "./use-workflows.js";

export function WorkflowsPage(): ReactNode {
  const [search, setSearch] = useKept(["workflow search"], "");
  return (
    <div className="page">
      <PageHeader title="Workflows" subtitle="Open one to see its graph and start it.">
        <input
          type="search"
          aria-label="Find a workflow"
          placeholder="Find a workflow"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </PageHeader>
      <Loaded reading={useWorkflows()}>
        {(workflows) => <Cards workflows={workflows} search={search.trim()} />}
      </Loaded>
    </div>
  );
}

function Cards({ workflows, search }: { workflows: DeployedWorkflow[]; search: string }): ReactNode {
  if (workflows.length === 0) {
    return (
      <Empty icon={Workflow} title="No workflows yet">
        Load yours with <code>millrace serve PATH</code>, or write a first one with <code>millrace init</code>
        .
      </Empty>
    );
  }
  const found = workflows.filter((workflow) =>
    `${nameOf(addressOf(workflow))} ${workflow.definition.description ?? ""}`
      .toLowerCase()
      .includes(search.toLowerCase()),
  );
  if (found.length === 0) {
    return (
      <Empty icon={Search} title="No workflow matches">
        None has “{search}” in its name or description.
      </Empty>
    );
  }
  return (
    <ul className="workflows">
      {found.map((workflow) => (
        <Card key={nameOf(addressOf(workflow))} workflow={workflow} />
      ))}
    </ul>
  );
}

function Card({ workflow }: { workflow: DeployedWorkflow }): ReactNode {
  const { description, nodes, schedules = [] } = workflow.definition;
  return (
    <li className="card">
      <h2>
        <a className="covering" href={links.workflow(addressOf(workflow))}>
          {nameOf(addressOf(workflow))}
        </a>
      </h2>
      <p className="muted">{description}</p>
      <footer>
        <span>
          <Workflow /> {countOf(nodes.length, "node")}
        </span>
        {nodes.some(({ type }) => type === "WAIT_FOR_SIGNAL" || type === "WAIT_FOR_ANY") && (
          <span>
            <Hand /> Approval
          </span>
        )}
        {schedules.length > 0 && (
          <span>
            <CalendarClock /> Scheduled
          </span>
        )}
        {workflow.paused && <StatusBadge status="PAUSED" />}
      </footer>
    </li>
  );
}
