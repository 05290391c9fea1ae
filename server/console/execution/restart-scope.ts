import { type DeployedWorkflow, isFailure, type NodeRun } from "millrace/client";

const MOST_NAMED = 20;
const FINISHED: readonly NodeRun["status"][] = ["SUCCESS", "SKIPPED"];

function sentence(start: string, runs: readonly NodeRun[]): string {
  // The ids that the builder generates begin with `$`.
  const names = runs.flatMap(({ nodeId }) => (nodeId.startsWith("$") ? [] : `“${nodeId}”`));
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return names.length > 0 ? ` ${start} ${names.slice(0, MOST_NAMED).join(", ")}${more}.` : "";
}

/** Says which nodes a restart from `nodeId` can run. */
export function describeRestartFrom(
  nodeId: string,
  { edges }: DeployedWorkflow["definition"],
  runs: readonly NodeRun[],
): string {
  const cleared = new Set([nodeId]);
  for (const id of cleared) for (const { source, target } of edges) if (source === id) cleared.add(target);
  const after = runs.filter((run) => cleared.has(run.nodeId) && run.nodeId !== nodeId);
  const others = runs.filter((run) => !cleared.has(run.nodeId) && !FINISHED.includes(run.status));
  const hasFailed = ({ status }: NodeRun): boolean => isFailure(status);
  return [
    `A new execution runs “${nodeId}” again, on what the nodes before it recorded.`,
    sentence("After it, these run anew if a message reaches them:", after),
    sentence(
      "These have failed, and are retried unless a later node went on without them:",
      others.filter(hasFailed),
    ),
    sentence(
      "These have not finished, and go on:",
      others.filter((run) => !hasFailed(run)),
    ),
  ].join("");
}
