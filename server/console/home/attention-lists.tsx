import type { DateTime, ExecutionSummary } from "millrace/client";
import type { ReactNode } from "react";
import { links, type WorkflowAddress } from "../app/routes.js";
import { client } from "../app/server.js";
import { type Reading, useRead } from "../app/use-read.js";
import { shortId } from "../executions/execution-link.js";
import { filterNow, linkToFailures } from "../executions/list-filter.js";
import type { Period } from "../executions/periods.js";
import { Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";
import { Count } from "../ui/status.js";
import { Moment } from "../ui/time.js";
import { useSteadyRows } from "../ui/use-steady-rows.js";
import { nameOf } from "../workflows/use-workflows.js";

/** Without the messages, which may be large. */
const OLDEST_APPROVALS = `query ($namespace: String, $workflowId: ID) {
  approvals(namespace: $namespace, workflowId: $workflowId, first: 20) {
    nodes { id nodeId names since execution { id namespace workflowId key } }
  }
}`;

interface OpenWait {
  readonly id: string;
  readonly nodeId: string;
  readonly names: readonly string[];
  readonly since: DateTime;
  readonly execution: Pick<ExecutionSummary, "id" | "namespace" | "workflowId" | "key">;
}

interface Item {
  readonly key: string;
  readonly link: string;
  readonly title: string;
  readonly text: string;
  readonly at: DateTime;
  readonly count?: number;
}

interface AttentionListProps {
  title: string;
  reading: Reading<readonly Item[]>;
  empty: string;
}

/** Its height is fixed, so that a new item moves nothing below it. */
function AttentionList({ title, reading, empty }: AttentionListProps): ReactNode {
  const { area, rows, isLeftOver, updateButton } = useSteadyRows(
    title,
    reading.value ?? [],
    ({ key }) => key,
  );
  return (
    <Section title={title} aside={reading.value && updateButton}>
      <div className="attention card" data-scroll={title}>
        <div {...area}>
          <Loaded reading={reading}>
            {() => (
              <>
                {rows.length === 0 && <p className="muted">{empty}</p>}
                <ol className="rows">
                  {rows.map((item) => (
                    <li key={item.key} data-left-over={isLeftOver(item)}>
                      <a className="covering" href={item.link} title={item.text}>
                        {item.title}
                      </a>
                      <Moment at={item.at} />
                      <span className="muted truncated">{item.text}</span>
                      {item.count !== undefined && <Count count={item.count} tone="failure" />}
                    </li>
                  ))}
                </ol>
              </>
            )}
          </Loaded>
        </div>
      </div>
    </Section>
  );
}

interface FailureGroupsProps {
  address: Partial<WorkflowAddress>;
  since: string;
  period: Period;
}

export function FailureGroups({ address, since, period }: FailureGroupsProps): ReactNode {
  async function read(): Promise<Item[]> {
    const groups = await client.failures(
      filterNow({ ...address, lastMs: period.ms, root: true, continued: false }),
    );
    return groups.map((group) => {
      const link = linkToFailures(group, { since });
      const title = nameOf(group) + (group.nodeId === null ? "" : ` at ${group.nodeId}`);
      return { key: link, link, title, text: group.error, at: group.lastAt, count: group.count };
    });
  }
  return (
    <AttentionList
      title="Failures, by node and error"
      reading={useRead(["failure groups", address, since], read, { everyMs: 3000 })}
      empty="No failure of this period awaits a retry."
    />
  );
}

export function OldestApprovals({ address }: { address: Partial<WorkflowAddress> }): ReactNode {
  async function read(): Promise<Item[]> {
    const { approvals } = await client.request<{ approvals: { nodes: OpenWait[] } }>(
      OLDEST_APPROVALS,
      address,
    );
    return approvals.nodes.map(({ id, nodeId, names, since, execution }) => ({
      key: id + execution.id,
      link: links.execution(execution.id, { node: nodeId }),
      title: `${nameOf(execution)} ${execution.key ?? shortId(execution.id)}`,
      text: `${nodeId} waits for ${names.join(" or ")}`,
      at: since,
    }));
  }
  return (
    <AttentionList
      title="Oldest approvals"
      reading={useRead(["oldest approvals", address], read, { everyMs: 3000 })}
      empty="Nothing is waiting for a decision."
    />
  );
}
