import { Inbox } from "lucide-react";
import type { ReactNode } from "react";
import { links } from "../app/routes.js";
import { shortId } from "../executions/execution-link.js";
import { PageHeader } from "../ui/page-header.js";
import { Empty } from "../ui/states.js";
import { nameOf } from "../workflows/use-workflows.js";
import { useWorkflowFilter, WorkflowFilter } from "../workflows/workflow-filter.js";
import { ApprovalList } from "./approval-list.js";

export function ApprovalsPage(): ReactNode {
  const filter = useWorkflowFilter();
  return (
    <div className="page">
      <PageHeader title="Approvals" subtitle="Messages that are held until someone decides, oldest first.">
        <WorkflowFilter />
      </PageHeader>
      <ApprovalList
        filter={filter}
        size={10}
        empty={
          <Empty icon={Inbox} title="Nothing is waiting for you">
            When an execution reaches a <code>waitForSignal</code> node, it appears here.
          </Empty>
        }
        aside={(approval) => (
          <a className="button" href={links.execution(approval.executionId)}>
            <span className="truncated">{nameOf(approval)}</span>{" "}
            <code className="muted">{shortId(approval.executionId)}</code>
          </a>
        )}
      />
    </div>
  );
}
