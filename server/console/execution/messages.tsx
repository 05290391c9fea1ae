import type { ExecutionState, Message, Page, PageRequest } from "millrace/client";
import { memo, type ReactNode, useState } from "react";
import { client } from "../app/server.js";
import { jsonPreview } from "../ui/json-tokens.js";
import { JsonView } from "../ui/json-view.js";
import { formatCount } from "../ui/numbers.js";
import { isFull, Paged } from "../ui/paged.js";

type Shown = Pick<Message<unknown>, "port" | "payload" | "metadata">;

const RESULTS = `query ($id: ID!, $first: Int, $after: String) {
  execution(id: $id) {
    results(first: $first, after: $after) { edges { cursor node { port payload metadata } } pageInfo { hasNextPage } }
  }
}`;

/** The handle's `results` waits for the end and reads them all. */
async function readResults(id: string, page: PageRequest): Promise<Page<Shown>> {
  const { execution } = await client.request<{
    execution: { results: Pick<Page<Shown>, "edges"> & { pageInfo: { hasNextPage: boolean } } };
  }>(RESULTS, { id, ...page });
  return { edges: execution.results.edges, ...execution.results.pageInfo };
}

interface MessagesProps {
  execution: ExecutionState;
  /** Without it, the execution's results. */
  nodeId?: string;
  empty: string;
}

export function Messages({ execution: { id, version, nodes }, nodeId, empty }: MessagesProps): ReactNode {
  const sources = nodes.filter((run) => (nodeId ? run.nodeId === nodeId : run.type.endsWith("_TERMINAL")));
  return (
    <Paged<Shown>
      name={["messages", id, version, nodeId]}
      read={(page) => (nodeId ? client.get(id).output(nodeId, page) : readResults(id, page))}
      size={10}
      revision={sources.map(({ status, emitted }) => status + emitted).join()}
      isFinal={isFull}
      empty={empty}
    >
      {(message, place) => <MessageRow message={message} place={place} />}
    </Paged>
  );
}

const MessageRow = memo(({ message, place }: { message: Shown; place: number }): ReactNode => {
  const { port, payload, metadata } = message;
  const [isOpen, setIsOpen] = useState(place === 1);
  return (
    <li>
      <details className="message" open={isOpen} onToggle={(event) => setIsOpen(event.currentTarget.open)}>
        <summary>
          <span className="muted">{formatCount(place)}</span>
          {port !== "default" && <span className="tag">{port}</span>}
          <code className="truncated">{jsonPreview(payload)}</code>
        </summary>
        {isOpen && <JsonView name="Payload" value={payload} />}
        {isOpen && Object.keys(metadata).length > 0 && (
          <details>
            <summary>Metadata</summary>
            <JsonView name="Metadata" value={metadata} />
          </details>
        )}
      </details>
    </li>
  );
});
