import type { ExecutionState, Undo, UndoStatus } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { ExecutionLink } from "../executions/execution-link.js";
import { FailureText } from "../ui/notice.js";
import { Paged } from "../ui/paged.js";
import { Section } from "../ui/section.js";
import { StatusBadge } from "../ui/status.js";

function UndoBadge({ status }: { status: UndoStatus }): ReactNode {
  return <StatusBadge status={status === "FAILED" ? "FAILURE" : status} />;
}

/** The state of an execution's undo, and of each step's. */
export function Undos({ execution: { id, undo } }: { execution: ExecutionState }): ReactNode {
  if (!undo) return null;
  const { status, done, total } = undo;
  const summary = (
    <span className="actions muted">
      {total > 0 && `${done} of ${total} undone`}
      <UndoBadge status={status} />
    </span>
  );
  return (
    <Section title="Undo" aside={summary}>
      <Paged
        name={["undos", id]}
        read={(page) => client.get(id).undos(page)}
        size={10}
        revision={JSON.stringify(undo)}
        everyMs={status === "RUNNING" ? 2000 : undefined}
        empty="There is nothing to undo."
      >
        {(each) => <UndoRow undo={each} />}
      </Paged>
    </Section>
  );
}

function UndoRow({ undo: { nodeId, childId, status, error } }: { undo: Undo }): ReactNode {
  return (
    <li className="undo-row">
      <header>
        <span>
          {nodeId} {childId && <ExecutionLink id={childId} />}
        </span>
        <UndoBadge status={status} />
      </header>
      {error && status !== "DONE" && <FailureText failure={error} />}
    </li>
  );
}
