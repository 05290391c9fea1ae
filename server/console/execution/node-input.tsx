import type { DeployedWorkflow, ExecutionState, NodeRun } from "millrace/client";
import type { ReactNode } from "react";
import { EVERY_PORT } from "../../../sdk/format/plan.js";
import { carrier } from "../../../sdk/format/ports.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { JsonView } from "../ui/json-view.js";
import { Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";
import { Messages } from "./messages.js";

const SET_ASIDE_PORTS = `query ($workflowId: ID!, $namespace: String, $version: String, $nodeId: ID!) {
  workflow(id: $workflowId, namespace: $namespace, version: $version) { setAsidePorts(nodeId: $nodeId) }
}`;

export function ExecutionInput({ id }: { id: string }): ReactNode {
  const input = useRead(["input", id], () => client.get(id).input());
  return <Loaded reading={input}>{(value) => <JsonView name="Input" value={value} />}</Loaded>;
}

interface NodeInputProps {
  execution: ExecutionState;
  definition: DeployedWorkflow["definition"];
  run: NodeRun;
}

/** A node's input is not stored apart. It is what the nodes before it emitted on the ports that lead to it. */
export function NodeInput({ execution, definition, run }: NodeInputProps): ReactNode {
  const edges = definition.edges.filter(({ target }) => target === run.nodeId);
  if (edges.length === 0) return <ExecutionInput id={execution.id} />;
  return (
    <div className="stack">
      {Array.from(new Set(edges.map(({ source }) => source)), (sourceId) => (
        <Section key={sourceId} title={`From ${sourceId}`}>
          <Source
            {...{ execution, run, sourceId }}
            ports={edges.flatMap(({ source, sourcePort = EVERY_PORT }) =>
              source === sourceId ? sourcePort : [],
            )}
            isOnly={edges.every(({ source }) => source === sourceId)}
          />
        </Section>
      ))}
    </div>
  );
}

interface SourceProps extends Omit<NodeInputProps, "definition"> {
  sourceId: string;
  ports: readonly string[];
  isOnly: boolean;
}

function Source({ execution, run: { nodeId, received }, sourceId, ports, isOnly }: SourceProps): ReactNode {
  const { workflowId, namespace, version, nodes } = execution;
  const variables = { workflowId, namespace, version, nodeId: sourceId };
  const setAside = useRead(["set-aside ports", variables], () =>
    client.request<{ workflow: { setAsidePorts: string[] } | null }>(SET_ASIDE_PORTS, variables),
  );
  // Without a filter, the list can go to any message by its number.
  const gotAll = isOnly && nodes.find((run) => run.nodeId === sourceId)?.emitted === received;
  return (
    <Loaded reading={setAside}>
      {({ workflow }) => (
        <Messages
          execution={execution}
          nodeId={sourceId}
          to={{ nodeId, hasPort: gotAll ? undefined : carrier(ports, workflow?.setAsidePorts ?? []) }}
          empty="Nothing has come from it."
        />
      )}
    </Loaded>
  );
}
