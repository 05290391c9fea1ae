import type { ExecutionSummary, Page } from "millrace/client";
import type { ReactNode } from "react";
import { ExecutionBadge } from "../ui/status.js";
import { Moment } from "../ui/time.js";
import { type SteadyRows, useSteadyRows } from "../ui/use-steady-rows.js";
import { ExecutionLink } from "./execution-link.js";
import { useSummary } from "./use-summary.js";

export type SteadyExecutions = SteadyRows<Page<ExecutionSummary>["edges"][number]>;
type RenderRow = (execution: ExecutionSummary) => ReactNode;

export function useSteadyExecutions(name: string, page: Page<ExecutionSummary>): SteadyExecutions {
  return useSteadyRows(name, page.edges, ({ node }) => node.id);
}

/** A row that has left the page but keeps its place is read by itself, so that its status stays true. */
export function ExecutionRows({
  list,
  children,
}: {
  list: SteadyExecutions;
  children: RenderRow;
}): ReactNode {
  return list.rows.map((edge) => (
    <Row key={edge.node.id} listed={edge.node} isLeftOver={list.isLeftOver(edge)} render={children} />
  ));
}

function Row(props: { listed: ExecutionSummary; isLeftOver: boolean; render: RenderRow }): ReactNode {
  const { listed, isLeftOver, render } = props;
  return render(useSummary(isLeftOver ? listed.id : undefined).value ?? listed);
}

/** One line of a short list. */
export function ExecutionRow({ execution }: { execution: ExecutionSummary }): ReactNode {
  return (
    <li className="execution-row">
      <ExecutionLink id={execution.id} className="covering" />
      <ExecutionBadge execution={execution} />
      <Moment at={execution.createdAt} />
    </li>
  );
}
