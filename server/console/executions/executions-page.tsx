import "./executions.css";
import { Activity, ChevronRight, ChevronsLeft, Search } from "lucide-react";
import { EXECUTION_STATUSES, type ExecutionFilter, type ExecutionSummary, type Page } from "millrace/client";
import type { ReactNode } from "react";
import { links, useRoute } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { WorkflowFilter } from "../workflows/workflow-filter.js";
import { ExecutionsTable } from "./executions-table.js";
import { StatusFilter } from "./status-filter.js";

const PAGE_SIZE = 50;

export function ExecutionsPage(): ReactNode {
  const { namespace, workflowId, status: statuses, held, after } = useRoute().parameters;
  const status = EXECUTION_STATUSES.filter((known) => statuses?.split(",").includes(known));
  const filter: ExecutionFilter = {
    namespace,
    workflowId,
    status: status.length > 0 ? status : undefined,
    held: held === "true" || undefined,
  };
  // Reading the page again costs the same on any server. A subscription would bring every change of a busy one.
  const page = useRead(
    ["executions", filter, after],
    () => client.executions({ ...filter, after, first: PAGE_SIZE }),
    {
      everyMs: 1000,
    },
  );
  return (
    <div className="page">
      <PageHeader title="Executions" subtitle="Newest first, kept up to date.">
        <WorkflowFilter />
      </PageHeader>
      <StatusFilter filter={filter} />
      <Loaded reading={page}>
        {(page) => (
          <Listing page={page} isNarrowed={Boolean(namespace ?? workflowId ?? statuses ?? held ?? after)} />
        )}
      </Loaded>
    </div>
  );
}

function Listing({ page, isNarrowed }: { page: Page<ExecutionSummary>; isNarrowed: boolean }): ReactNode {
  const route = useRoute();
  const last = page.edges.at(-1);
  if (!last && isNarrowed) {
    return (
      <Empty icon={Search} title="No execution matches">
        Any that does will appear here. <a href={links.executions()}>Show all executions</a>
      </Empty>
    );
  }
  if (!last) {
    return (
      <Empty icon={Activity} title="Nothing has run yet">
        Start one of the <a href={links.workflows()}>workflows</a>, and it will appear here.
      </Empty>
    );
  }
  return (
    <>
      <ExecutionsTable executions={page.edges.map(({ node }) => node)} />
      <nav className="pager" aria-label="Pages">
        {route.parameters.after && (
          <a className="button" href={links.changing(route, { after: null })} onClick={toTop}>
            <ChevronsLeft /> Newest
          </a>
        )}
        {page.hasNextPage && (
          <a className="button" href={links.changing(route, { after: last.cursor })} onClick={toTop}>
            Older <ChevronRight />
          </a>
        )}
      </nav>
    </>
  );
}

function toTop(): void {
  const main = document.querySelector("main");
  main?.scrollTo(0, 0);
  main?.focus();
}
