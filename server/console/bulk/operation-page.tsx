import { CircleStop, Search } from "lucide-react";
import type { BulkOperation, ExecutionFilter } from "millrace/client";
import type { ReactNode } from "react";
import { type Command, CommandButtons } from "../app/command-button.js";
import { links } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { useMayOperate } from "../app/viewer.js";
import { ExecutionLink } from "../executions/execution-link.js";
import { JsonView } from "../ui/json-view.js";
import { LinkedText } from "../ui/linked-text.js";
import { PageHeader } from "../ui/page-header.js";
import { Paged } from "../ui/paged.js";
import { Fact, Section } from "../ui/section.js";
import { Empty, Loaded } from "../ui/states.js";
import { Elapsed, MomentBy } from "../ui/time.js";
import { OperationBadge, tallyOf, titleOf } from "./operation-state.js";

export function OperationPage({ id }: { id: string }): ReactNode {
  const reading = useRead(["bulk operation", id], () => client.bulkOperation(id), {
    everyMs: 500,
    isFinal: (operation) => operation?.status !== "RUNNING",
  });
  return (
    <Loaded reading={reading}>
      {(operation) =>
        operation ? (
          <OperationView operation={operation} />
        ) : (
          <Empty icon={Search} title="There is no such bulk operation">
            One is kept for a week after its end. <a href={links.bulkOperations()}>Show the others</a>
          </Empty>
        )
      }
    </Loaded>
  );
}

function stop({ id, status }: BulkOperation): Command | false {
  if (status !== "RUNNING") return false;
  return {
    label: "Stop",
    icon: CircleStop,
    async send() {
      const operation = await client.stopBulkOperation(id);
      return {
        text: `${operation.status === "STOPPED" ? "Stopped" : "It had already ended"}: ${tallyOf(operation)}.`,
      };
    },
  };
}

/** The server does not record which executions an operation created, so this lists all since it began. */
function linkToLater({ filter, createdAt }: BulkOperation): string {
  const { namespace, workflowId, root }: ExecutionFilter = filter;
  return links.executions({ namespace, workflowId }, { from: createdAt, children: root ? null : "true" });
}

function OperationView({ operation }: { operation: BulkOperation }): ReactNode {
  const { id, command, total, done, skipped, refused, by, createdAt, endedAt, perSecond, filter } = operation;
  const title = titleOf(operation);
  const heading = (
    <>
      {title}
      <span role="status">
        <OperationBadge operation={operation} />
      </span>
    </>
  );
  return (
    <div className="page">
      <PageHeader
        title={title}
        heading={heading}
        subtitle="It runs on the server, so you can leave this page."
      >
        {useMayOperate() && <CommandButtons subject={[id]} commands={[stop(operation)]} />}
        <a className="button" href={links.bulkOperations()}>
          All bulk operations
        </a>
      </PageHeader>
      <div className="operation card stack">
        <progress aria-label="Progress" max={total || 1} value={total ? done + skipped + refused : 1} />
        <dl className="facts">
          <Fact name="So far">{tallyOf(operation)}</Fact>
          <Fact name="Results">
            {(command === "retryAll" || command === "resumeAll") && (
              <>
                Each goes on as a new execution, which may still fail.{" "}
                <a href={linkToLater(operation)}>Show the executions that have started since</a>
              </>
            )}
          </Fact>
          <Fact name="Started">
            <MomentBy at={createdAt} by={by} />
          </Fact>
          <Fact name="Duration">
            <Elapsed from={createdAt} to={endedAt} />
          </Fact>
          <Fact name="Speed">{perSecond && `At most ${perSecond} a second`}</Fact>
          <Fact name="Filter">
            <JsonView name="Filter" value={filter} />
            {Object.values(filter).includes("*") && (
              <p className="muted">Keys, tags and errors are not stored, and show as *.</p>
            )}
          </Fact>
        </dl>
        <Section title="Refusals">
          <Paged
            name={["refusals", id]}
            read={(page) => client.bulkRefusals(id, page)}
            size={20}
            revision={refused}
            empty="None was refused."
          >
            {({ executionId, message }) => (
              <li>
                <ExecutionLink id={executionId} /> <LinkedText text={message} />
              </li>
            )}
          </Paged>
        </Section>
      </div>
    </div>
  );
}
