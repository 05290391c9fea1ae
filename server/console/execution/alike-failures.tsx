import { type ExecutionSummary, isFailure } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { linkToFailures } from "../executions/list-filter.js";

/** A link to the executions that failed at the same node with the same kind of error. */
export function AlikeFailures({
  execution: { id, status, parentId },
}: {
  execution: ExecutionSummary;
}): ReactNode {
  const { value: groups } = useRead(["failure group", id], () => client.failures({ idPrefix: id }), {
    isOff: !isFailure(status),
  });
  const group = groups?.[0];
  return (
    isFailure(status) && (
      <a
        className="button"
        href={group && linkToFailures(group, { children: parentId && "true" })}
        data-unavailable={!group}
      >
        Find all failures like this
      </a>
    )
  );
}
