import type { ExecutionState, Page, PageRequest, WorkflowEvent } from "millrace/client";
import { type ReactNode, useState } from "react";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { ExecutionLink } from "../executions/execution-link.js";
import { useSummary } from "../executions/use-summary.js";
import { jsonPreview } from "../ui/json-tokens.js";
import { isFull, Paged } from "../ui/paged.js";
import { Section } from "../ui/section.js";
import { ExecutionBadge } from "../ui/status.js";
import { nameOf } from "../workflows/use-workflows.js";

const MAY_START_CHILDREN = ["SUB_WORKFLOW", "LOOP_PREDICATE", "LOOP_STREAM"];

export function mayHaveChildren({ nodes }: ExecutionState): boolean {
  return nodes.some(({ type }) => MAY_START_CHILDREN.includes(type));
}

/** Found by their events, which also name those that were started before a retry or resume. */
export function Children({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, version, nodes } = execution;
  const read = (page: PageRequest): Promise<Page<WorkflowEvent>> =>
    client.get(id).history({ ...page, types: ["ChildStarted"] });
  const { value: first } = useRead(["first child", id], () => read({ first: 1 }), {
    isOff: !mayHaveChildren(execution),
    revision: nodes,
    isFinal: ({ edges }) => edges.length > 0,
  });
  if (!first?.edges.length) return null;
  return (
    <Section title="Children">
      <Paged
        name={["children", id, version]}
        read={read}
        size={10}
        revision={nodes}
        isFinal={isFull}
        empty="None has started."
      >
        {(event) => event.type === "ChildStarted" && <ChildRow firstId={event.childId} />}
      </Paged>
    </Section>
  );
}

/** Shows the latest of the executions that continue the child. */
function ChildRow({ firstId }: { firstId: string }): ReactNode {
  const [id, setId] = useState(firstId);
  const { value: child, error } = useSummary(id);
  if (child?.continuedAsId) setId(child.continuedAsId);
  const input = useRead(["input preview", firstId], async () =>
    jsonPreview(await client.get(firstId).input()),
  );
  return (
    <li className="child-row">
      <strong className="truncated">{child && nameOf(child)}</strong>
      <ExecutionLink id={id} className="covering" />
      {child && <ExecutionBadge execution={child} />}
      <code className="truncated muted">
        {child?.key && `${child.key} `}
        {input.value ?? error?.message}
      </code>
    </li>
  );
}
