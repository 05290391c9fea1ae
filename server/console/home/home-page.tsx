import "./home.css";
import type { ReactNode } from "react";
import { links, navigate, useRoute } from "../app/routes.js";
import { PERIODS, type Period } from "../executions/periods.js";
import { SearchBox } from "../executions/search-box.js";
import { periodOptions } from "../executions/time-filter.js";
import { PageHeader } from "../ui/page-header.js";
import { useWorkflowFilter, WorkflowFilter } from "../workflows/workflow-filter.js";
import { ActivityChart } from "./activity-chart.js";
import { FailureGroups, OldestApprovals } from "./attention-lists.js";
import { StuckCounts } from "./stuck-counts.js";

const USUAL_PERIOD = "24h";

export function HomePage(): ReactNode {
  const route = useRoute();
  const address = useWorkflowFilter();
  const { since: asked = "" } = route.parameters;
  const since = PERIODS.has(asked) ? asked : USUAL_PERIOD;
  const period = PERIODS.get(since) as Period;
  return (
    <div className="page">
      <PageHeader
        title="Home"
        heading="What needs attention"
        subtitle={
          <>
            To start an execution, open one of the <a href={links.workflows()}>workflows</a>.
          </>
        }
      >
        <WorkflowFilter />
        <select
          aria-label="Period"
          value={since}
          onChange={({ target }) => navigate(links.changing(route, { since: target.value }))}
        >
          {periodOptions}
        </select>
      </PageHeader>
      <div className="actions">
        <SearchBox linkTo={(q) => links.executions(address, { q })} />
      </div>
      <div key={JSON.stringify([address, since])} className="home">
        <StuckCounts address={address} />
        <FailureGroups {...{ address, since, period }} />
        <OldestApprovals address={address} />
        <ActivityChart {...{ address, period }} />
      </div>
    </div>
  );
}
