import type { ExecutionState } from "millrace/client";
import { type ReactNode, useMemo } from "react";
import { links } from "../app/routes.js";
import { Section } from "../ui/section.js";
import { useWorkflow } from "../workflows/use-workflows.js";
import { changesBetween, type GraphChange } from "./graph-changes.js";

/** How the current graph differs from that of a held execution. For any other there is nothing. */
export function useDifferences(execution: ExecutionState): readonly GraphChange[] {
  const { held, version } = execution;
  const [own, current] = [useWorkflow(execution, version).value, useWorkflow(execution).value];
  return useMemo(
    () => (held && own && current ? [...changesBetween(own, current)] : []),
    [held, own, current],
  );
}

export function Differences({ execution }: { execution: ExecutionState }): ReactNode {
  const changes = useDifferences(execution);
  if (changes.length === 0) return null;
  return (
    <Section title="What the current graph changes" aside={<a href={links.workflow(execution)}>Show it</a>}>
      <ul>
        {changes.map(({ kind, subject }) => (
          <li key={kind + subject}>
            <strong>{kind}</strong> {subject}
          </li>
        ))}
      </ul>
    </Section>
  );
}
