import type { IncomingMessage } from "node:http";
import type { DeployedWorkflow } from "../engine/operations.js";
import { keep } from "../graphql/guards.js";
import type { Endpoint } from "./endpoint.js";
import { sample } from "./sample-input.js";

// The page is one file that carries its scripts, workers and fonts.
const POLICY =
  "default-src 'none'; script-src 'unsafe-inline' blob:; worker-src blob:; style-src 'unsafe-inline'; " +
  "img-src data:; font-src data:; connect-src 'self'; frame-ancestors 'none'";

const START = `# On a server with keys, put {"Authorization": "Bearer KEY"} under Headers.
# A workflow with a schema also has a mutation of its own, which completes its input.
mutation Start($workflowId: ID!, $namespace: String, $input: JSON) {
  start(workflowId: $workflowId, namespace: $namespace, input: $input) {
    id
    awaitEnd(timeoutMs: 2000) {
      status
      result
      waits { name nodeId }
      error { message nodeId }
    }
  }
}`;

const WATCH = `# Put an id that Start gave under Variables.
subscription Watch($id: ID!) {
  execution(id: $id) {
    status
    result
    nodes { nodeId status emitted }
    waits { name nodeId }
    error { message nodeId }
  }
}`;

const SIGNAL = `# Answers a node that waits. Watch shows the signal's name.
mutation Signal($id: ID!, $name: String!, $decision: String, $data: JSON) {
  signal(executionId: $id, name: $name, decision: $decision, data: $data) {
    outcome
    execution { id status }
  }
}`;

const RETRY = `# Goes on from a failed node, as a new execution. Nothing that was recorded runs again.
mutation Retry($id: ID!, $nodeId: ID!) {
  retryNode(executionId: $id, nodeId: $nodeId) { id status }
}`;

const RESUME = `# Goes on from where a crash aborted an execution, as a new one.
mutation Resume($id: ID!) {
  resume(executionId: $id) { id status }
}`;

function tabsFor(workflow: DeployedWorkflow | undefined): { query: string; variables: string }[] {
  const [name = "approval", data] = Object.entries(workflow?.signalSchemas ?? {})[0] ?? [];
  const input = sample(workflow?.inputSchema ?? undefined) ?? {};
  const tabs: [string, object][] = [
    [START, { workflowId: workflow?.id ?? "", namespace: workflow?.namespace, input }],
    [WATCH, { id: "" }],
    [SIGNAL, { id: "", name, decision: "approve", data: sample(data) }],
    [RETRY, { id: "", nodeId: "" }],
    [RESUME, { id: "" }],
  ];
  // These go into a script element, which a workflow's text must not be able to end.
  return tabs.map(([query, values]) => ({
    query,
    variables: JSON.stringify(values, null, 2).replaceAll("<", "\\u003c"),
  }));
}

/** The workflow that the tabs are filled in for: one with a signal if there is one, since it shows the most. */
async function showpiece(
  endpoint: Endpoint,
  request: Request,
  raw?: IncomingMessage,
): Promise<DeployedWorkflow | undefined> {
  const access = await endpoint.admit(request, raw);
  const visible = await keep(await endpoint.options.engine.operations.workflows(), ({ id, namespace }) =>
    access.allows({ action: "readWorkflow", namespace, workflowId: id }),
  );
  return visible.find(({ signalSchemas }) => Object.keys(signalSchemas).length > 0) ?? visible[0];
}

/** Anyone may have the page, as a browser cannot send a key for it. Only a known caller gets it filled in. */
export async function graphiqlPage(
  endpoint: Endpoint,
  request: Request,
  raw?: IncomingMessage,
): Promise<{ body: string; headers: Record<string, string> }> {
  const { renderGraphiQL } = await import("@graphql-yoga/render-graphiql");
  const defaultTabs = tabsFor(await showpiece(endpoint, request, raw).catch(() => undefined));
  return {
    body: renderGraphiQL({
      title: "Millrace",
      defaultTabs,
      subscriptionsProtocol: "SSE",
      defaultEditorToolsVisibility: "variables",
    }),
    headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": POLICY },
  };
}
