import type { ExecutionState } from "millrace/client";
import { memo, type ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { jsonPreview } from "../ui/json-tokens.js";
import { JsonView } from "../ui/json-view.js";
import { formatCount } from "../ui/numbers.js";
import { isFull, Paged } from "../ui/paged.js";
import { type MessageSource, readMessages, type ShownMessage } from "./read-messages.js";

const PAGE_SIZE = 20;

const isResultNode = (type: string): boolean => type.endsWith("_TERMINAL") && type !== "DISCARD_TERMINAL";

interface MessagesProps {
  execution: ExecutionState;
  /** Without it, the execution's results. */
  nodeId?: string;
  /** Shows them as the input of another node, which gets those of some ports, or by default all. */
  to?: { readonly nodeId: string; readonly hasPort?: (port: string) => boolean };
  empty: string;
}

export function Messages({ execution: { id, version, nodes }, nodeId, to, empty }: MessagesProps): ReactNode {
  const sources = nodes.filter((run) => (nodeId ? run.nodeId === nodeId : isResultNode(run.type)));
  const total = sources.reduce((sum, { emitted }) => sum + emitted, 0);
  const source = { id, version, nodeId };
  const [search, setSearch] = useKept(["search", id, nodeId, to?.nodeId], "");
  return (
    <div className="messages">
      {total > PAGE_SIZE && (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            setSearch(String(new FormData(event.currentTarget).get("search")).trim());
          }}
        >
          <input
            name="search"
            type="search"
            aria-label="Find in payloads"
            placeholder="Find in payloads, then press Enter"
            defaultValue={search}
            onChange={({ target }) => target.value === "" && setSearch("")}
          />
        </form>
      )}
      <Paged
        key={search}
        name={["messages", source, search, to?.nodeId, Boolean(to?.hasPort)]}
        read={(page, signal) => readMessages(source, { search, hasPort: to?.hasPort }, page, signal)}
        size={PAGE_SIZE}
        total={search || to?.hasPort ? undefined : total}
        revision={sources.map(({ status, emitted }) => status + emitted).join()}
        isFinal={isFull}
        empty={search ? `No payload has “${search}”.` : empty}
      >
        {(message, cursor) => <MessageRow {...source} message={message} place={Number(cursor)} />}
      </Paged>
    </div>
  );
}

interface MessageRowProps extends MessageSource {
  message: ShownMessage;
  place: number;
}

const MessageRow = memo(({ message, place, ...source }: MessageRowProps): ReactNode => {
  const { port, payload, metadata } = message;
  const [isOpen, setIsOpen] = useKept(["message open", source, place], place === 1);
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
