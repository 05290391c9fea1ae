import type { ReactNode } from "react";
import { links } from "../app/routes.js";

/** An id begins with its time, so its end is what tells it from its neighbours. */
export const shortId = (id: string): string => id.slice(-8);

export function ExecutionLink({ id, className }: { id: string; className?: string }): ReactNode {
  return (
    <a className={className} href={links.execution(id)} title={id}>
      <code>{shortId(id)}</code>
    </a>
  );
}
