import { exampleValue } from "../../sdk/format/sample.js";
import type { DeployedWorkflow } from "../../sdk/model/backend.js";

// GraphiQL drops the variables of the tab that it opens on, so that one has none.
const OVERVIEW = `# The other tabs start and control executions.
# For a tour, run Start, Watch and Signal, and
# go back to Watch.
query Overview {
  workflows { id description }
  executions(first: 10) {
    nodes { id workflowId status }
  }
}`;

const START = `# A workflow with a schema also has a mutation
# of its own, which completes its input.
mutation Start(
  $workflowId: ID!
  $namespace: String
  $input: JSON
) {
  start(
    workflowId: $workflowId
    namespace: $namespace
    input: $input
  ) {
    id
    awaitEnd(timeoutMs: 1000) {
      status
      result
      error { message nodeId }
    }
  }
}`;

const WATCH = `# Put an id that Start gave under Variables.
# It pauses while another tab is shown.
subscription Watch($id: ID!) {
  execution(id: $id) {
    status
    result
    waits { name nodeId }
    error { message nodeId }
    nodes { nodeId status emitted }
  }
}`;

const SIGNAL = `# Answers a wait. Watch shows its name.
mutation Signal(
  $id: ID!
  $name: String!
  $decision: String
  $data: JSON
) {
  signal(
    executionId: $id
    name: $name
    decision: $decision
    data: $data
  ) {
    outcome
    execution { id status }
  }
}`;

const RETRY = `# Goes on from a failed node, under a new id.
# Nothing that was recorded runs again.
mutation Retry($id: ID!, $nodeId: ID!) {
  retryNode(executionId: $id, nodeId: $nodeId) {
    id
    status
  }
}`;

const RESUME = `# Goes on from where a crash aborted an
# execution, under a new id.
mutation Resume($id: ID!) {
  resume(executionId: $id) {
    id
    status
  }
}`;

export function tabsFor(workflow: DeployedWorkflow | undefined): { query: string; variables: string }[] {
  const [name = "approval", data] = Object.entries(workflow?.signalSchemas ?? {})[0] ?? [];
  const input = exampleValue(workflow?.inputSchema ?? undefined) ?? {};
  const tabs: [string, object][] = [
    [OVERVIEW, {}],
    [START, { workflowId: workflow?.id ?? "", namespace: workflow?.namespace, input }],
    [WATCH, { id: "" }],
    [SIGNAL, { id: "", name, decision: "approve", data: exampleValue(data) }],
    [RETRY, { id: "", nodeId: "" }],
    [RESUME, { id: "" }],
  ];
  // These go into a script element, which a workflow's text must not be able to end.
  return tabs.map(([query, values]) => ({
    query,
    variables: JSON.stringify(values, null, 2).replaceAll("<", "\\u003c"),
  }));
}
