import { ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { links } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { MomentBy } from "../ui/time.js";
import { OperationBadge, tallyOf, titleOf } from "./operation-state.js";

const SHOWN = 100;

export function OperationsPage(): ReactNode {
  const reading = useRead(["bulk operations"], () => client.bulkOperations({ first: SHOWN }), {
    everyMs: 2000,
  });
  return (
    <div className="page">
      <PageHeader
        title="Bulk operations"
        subtitle={`The latest ${SHOWN}. Each is kept for a week after its end.`}
      />
      <Loaded reading={reading}>
        {({ edges }) =>
          edges.length === 0 ? (
            <Empty icon={ListChecks} title="No bulk operations">
              Filter or select <a href={links.executions()}>executions</a> to retry, resume, upgrade or cancel
              them together.
            </Empty>
          ) : (
            <Table
              label="Bulk operations"
              rows={edges.map(({ node }) => node)}
              keyOf={({ id }) => id}
              columns={{
                Operation: (each) => (
                  <a className="covering" href={links.bulkOperation(each.id)}>
                    {titleOf(each)}
                  </a>
                ),
                Status: (each) => <OperationBadge operation={each} />,
                "So far": tallyOf,
                Started: ({ createdAt, by }) => <MomentBy at={createdAt} by={by} />,
              }}
            />
          )
        }
      </Loaded>
    </div>
  );
}
