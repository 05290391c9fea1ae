import "./executions.css";
import { Activity, ChevronLeft, ChevronRight, ChevronsLeft, Search } from "lucide-react";
import type { ExecutionSummary, Page } from "millrace/client";
import type { ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { links, useRoute } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { BulkCommands } from "../bulk/bulk-commands.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { WorkflowFilter } from "../workflows/workflow-filter.js";
import { useSteadyExecutions } from "./execution-rows.js";
import { ExecutionsTable } from "./executions-table.js";
import { FilterBar } from "./filter-bar.js";
import { filterNow, type ListFilter, useListFilter } from "./list-filter.js";
import { search } from "./search.js";
import { StatusFilter, withoutStatus } from "./status-filter.js";

const PAGE_SIZE = 50;

export function ExecutionsPage(): ReactNode {
  const { q } = useRoute().parameters;
  const filter = useListFilter();
  return (
    <div className="page">
      <PageHeader title="Executions" subtitle="Newest first, kept up to date.">
        <WorkflowFilter />
        <a className="button" href={links.bulkOperations()}>
          Bulk operations
        </a>
      </PageHeader>
      <FilterBar />
      {q ? <Found text={q} filter={filter} /> : <Filtered filter={filter} />}
    </div>
  );
}

/** The executions for one meaning of the search text, with links to the others. */
function Found({ text, filter }: { text: string; filter: ListFilter }): ReactNode {
  const route = useRoute();
  const within = withoutStatus(filter);
  const found = useRead(["search", text, within], () => search(text, within), {
    everyMs: 5000,
    isFinal: ({ meanings }) => meanings.length > 0,
  });
  return (
    <Loaded reading={found}>
      {({ meanings, tagNames }) => {
        const chosen = meanings.find(({ label }) => label === route.parameters.match) ?? meanings[0];
        const hint = `A search takes a whole key, a whole tag value or a part of an id.${tagNames.length > 0 ? ` Recent tags: ${tagNames.join(", ")}.` : ""}`;
        return (
          <>
            <nav className="segments" aria-label="Found by">
              {meanings.map(({ label }) => (
                <a
                  key={label}
                  href={links.changing(route, { match: label, after: null })}
                  aria-current={label === chosen?.label || undefined}
                >
                  <span className="truncated">{label}</span>
                </a>
              ))}
            </nav>
            <Filtered filter={{ ...filter, ...(chosen?.filter ?? { ids: [] }) }} hint={hint} />
          </>
        );
      }}
    </Loaded>
  );
}

interface FilteredProps {
  filter: ListFilter;
  /** What to say if nothing matches. */
  hint?: string;
}

function Filtered({ filter, hint }: FilteredProps): ReactNode {
  // The cursor before each page that led here, since the API pages only forwards.
  const trail = useRoute().parameters.after?.split(",") ?? [];
  const after = trail.at(-1);
  // Reading the page again costs the same on any server. A subscription would bring every change of a busy one.
  const page = useRead(
    ["executions", filter, after],
    () => client.executions({ ...filterNow(filter), after, first: PAGE_SIZE }),
    { everyMs: 1000 },
  );
  return (
    <>
      <StatusFilter filter={filter} />
      <Loaded reading={page}>
        {(page) => <Listing key={JSON.stringify([filter, after])} {...{ filter, hint, page, trail }} />}
      </Loaded>
    </>
  );
}

interface ListingProps extends FilteredProps {
  page: Page<ExecutionSummary>;
  trail: readonly string[];
}

function Listing({ filter, hint = "Any that does will appear here.", page, trail }: ListingProps): ReactNode {
  const route = useRoute();
  const list = useSteadyExecutions("executions", page);
  const [selected, select] = useKept<readonly string[]>(["selected", filter], []);
  const last = list.rows.at(-1);
  if (!last && Object.keys(route.parameters).length > 0) {
    const hidesSome = filter.root || filter.continued === false;
    return (
      <Empty icon={Search} title="No execution matches">
        {hint}{" "}
        {hidesSome ? (
          <a href={links.changing(route, { children: "true", continued: "true" })}>
            Include children and continued executions
          </a>
        ) : (
          <a href={links.executions()}>Show all executions</a>
        )}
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
      <div className="list-bar">
        <BulkCommands filter={filter} selected={selected} clearSelection={() => select([])} />
        {list.updateButton}
      </div>
      <ExecutionsTable {...{ list, selected, select }} />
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
