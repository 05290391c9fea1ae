import { type ExecutionState, hasEnded, type UndoStatus, type UndoSummary } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { ApprovalList } from "../approvals/approval-list.js";
import { ExecutionLink, ExecutionRow } from "../executions/execution-link.js";
import { JsonView } from "../ui/json-view.js";
import { Notice } from "../ui/notice.js";
import { Paged } from "../ui/paged.js";
import { Fact, Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";
import { Elapsed, Moment } from "../ui/time.js";
import { Messages } from "./messages.js";
import { Obstacle } from "./obstacle.js";

const UNDO_LABELS: Readonly<Record<UndoStatus, string>> = {
  PENDING: "Pending",
  RUNNING: "Running",
  HELD: "Held",
  FAILED: "Failed",
  DONE: "Done",
  SKIPPED: "Skipped",
};

function describeUndo({ status, done, total }: UndoSummary): string {
  return UNDO_LABELS[status] + (total > 0 ? `, ${done} of ${total} undone` : "");
}

export function Overview({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, status, waits, continuedAsId } = execution;
  const input = useRead(["input", id], () => client.get(id).input());
  return (
    <>
      {continuedAsId && (
        <Notice tone="running">
          <p>
            This execution was continued as <ExecutionLink id={continuedAsId} />.
          </p>
        </Notice>
      )}
      <Obstacle execution={execution} />
      {waits.length > 0 && !continuedAsId && (
        <ApprovalList key={execution.version} filter={{ executionId: id }} size={3} />
      )}
      <Details execution={execution} />
      <Children execution={execution} />
      <Section title="Input">
        <Loaded reading={input}>{(value) => <JsonView name="Input" value={value} />}</Loaded>
      </Section>
      <Section title="Results">
        <Messages execution={execution} empty={hasEnded(status) ? "It gave no result." : "None yet."} />
      </Section>
    </>
  );
}

function Details({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, version, createdAt, endedAt, startedBy, priority, parentId, originId, key, tags, undo } =
    execution;
  return (
    <Section title="Details">
      <dl className="facts">
        <Fact name="Id">
          <code className="selectable">{id}</code>
        </Fact>
        <Fact name="Key">{key && <code className="selectable">{key}</code>}</Fact>
        <Fact name="Tags">
          {Object.entries(tags)
            .map((tag) => tag.join("="))
            .join(", ")}
        </Fact>
        <Fact name="Undo">{undo && describeUndo(undo)}</Fact>
        <Fact name="Started">
          <Moment at={createdAt} />
          {startedBy && ` by ${startedBy}`}
        </Fact>
        <Fact name="Duration">
          <Elapsed from={createdAt} to={endedAt} />
        </Fact>
        <Fact name="Version">
          <code>{version}</code>
        </Fact>
        <Fact name="Priority">{priority !== 0 && priority}</Fact>
        <Fact name="Parent">{parentId && <ExecutionLink id={parentId} />}</Fact>
        <Fact name="Origin">{originId && <ExecutionLink id={originId} />}</Fact>
      </dl>
    </Section>
  );
}

function Children({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, status } = execution;
  const { value: hasChildren } = useRead(
    ["has children", id],
    async () => (await client.children(id, { first: 1 })).edges.length > 0,
    { revision: execution.nodes, isFinal: Boolean },
  );
  return (
    hasChildren && (
      <Section title="Children">
        <Paged
          name={["children", id]}
          read={(page) => client.children(id, page)}
          size={10}
          revision={status}
          everyMs={hasEnded(status) ? 10_000 : 1000}
          empty="There are no more."
        >
          {(child) => <ExecutionRow execution={child} />}
        </Paged>
      </Section>
    )
  );
}
