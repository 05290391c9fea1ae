import type { ExecutionSummary } from "millrace/client";
import type { ReactNode } from "react";
import { links } from "../app/routes.js";
import { ExecutionBadge } from "../ui/status.js";
import { Moment } from "../ui/time.js";

/** An id begins with its time, so its end is what tells it from its neighbours. */
export const shortId = (id: string): string => id.slice(-8);

export function ExecutionLink({ id, className }: { id: string; className?: string }): ReactNode {
  return (
    <a className={className} href={links.execution(id)} title={id}>
      <code>{shortId(id)}</code>
    </a>
  );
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
