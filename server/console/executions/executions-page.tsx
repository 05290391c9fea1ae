import "./executions.css";
import { Activity, ChevronLeft, ChevronRight, ChevronsLeft, Search } from "lucide-react";
import { EXECUTION_STATUSES, type ExecutionFilter, type ExecutionSummary, type Page } from "millrace/client";
import type { ReactNode } from "react";
import { links, useRoute } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { useWorkflowFilter, WorkflowFilter } from "../workflows/workflow-filter.js";
import { useSteadyExecutions } from "./execution-rows.js";
import { ExecutionsTable } from "./executions-table.js";
import { StatusFilter } from "./status-filter.js";

const PAGE_SIZE = 50;

export function ExecutionsPage(): ReactNode {
  const { status: statuses, held, after: cursors } = useRoute().parameters;
  // The cursor before each page that led here, since the API pages only forwards.
  const trail = cursors?.split(",") ?? [];
  const after = trail.at(-1);
  const status = EXECUTION_STATUSES.filter((known) => statuses?.split(",").includes(known));
  const filter: ExecutionFilter = {
    ...useWorkflowFilter(),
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
          <Listing
            key={JSON.stringify([filter, after])}
            page={page}
            trail={trail}
            isNarrowed={[...Object.values(filter), after].some(Boolean)}
          />
        )}
      </Loaded>
    </div>
  );
}

interface ListingProps {
  page: Page<ExecutionSummary>;
  trail: readonly string[];
  isNarrowed: boolean;
}

function Listing({ page, trail, isNarrowed }: ListingProps): ReactNode {
  const route = useRoute();
  const list = useSteadyExecutions("executions", page);
  const last = list.rows.at(-1);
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
  const step = (to: readonly string[], isPossible: boolean, content: ReactNode): ReactNode => (
    <a
      className="button"
      href={links.changing(route, { after: to.join() })}
      data-unavailable={!isPossible}
      onClick={toTop}
    >
      {content}
    </a>
  );
  return (
    <div {...list.area}>
      <div className="list-bar">{list.updateButton}</div>
      <ExecutionsTable list={list} />
      <nav className="pager" aria-label="Pages">
        {step(
          [],
          trail.length > 0,
          <>
            <ChevronsLeft /> Newest
          </>,
        )}
        {step(
          trail.slice(0, -1),
          trail.length > 0,
          <>
            <ChevronLeft /> Newer
          </>,
        )}
        {step(
          [...trail, last.cursor],
          page.hasNextPage,
          <>
            Older <ChevronRight />
          </>,
        )}
      </nav>
    </div>
  );
}

/** Not at the click, or Back would return to the top of the page that was left. */
function toTop(): void {
  const scroll = (): void => {
    const main = document.querySelector("main");
    main?.scrollTo(0, 0);
    main?.focus();
  };
  addEventListener("hashchange", scroll, { once: true });
}
