import "./approvals.css";
import { Hand } from "lucide-react";
import type { Approval, DeployedWorkflow } from "millrace/client";
import type { ApprovalItem } from "millrace/react";
import type { ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { ReadOnlyNote } from "../app/read-only-note.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { useMayOperate } from "../app/viewer.js";
import { JsonView } from "../ui/json-view.js";
import { Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";
import { AnswerForm } from "./answer-form.js";
import { ApprovalStatus } from "./approval-status.js";

type Schemas = DeployedWorkflow["signalSchemas"];

const SCHEMAS = `query ($workflowId: ID!, $namespace: String, $version: String) {
  workflow(id: $workflowId, namespace: $namespace, version: $version) { signalSchemas }
}`;

type Version = Pick<Approval, "namespace" | "workflowId" | "version">;

async function readSignalSchemas(version: Version): Promise<Map<string, Schemas[string]>> {
  const { workflow } = await client.request<{ workflow: { signalSchemas: Schemas } | null }>(
    SCHEMAS,
    version,
  );
  return new Map(Object.entries(workflow?.signalSchemas ?? {}));
}

export function ApprovalCard({ item, children }: { item: ApprovalItem; children?: ReactNode }): ReactNode {
  const { names, nodeId, message, outcome } = item;
  const awaited = names.join(" or ");
  return (
    <article className="approval card" aria-label={`${nodeId} waits for ${awaited}`}>
      <header data-tone={outcome ? "idle" : "waiting"}>
        <Hand />
        <h2>
          {nodeId} <span>waits for</span> {awaited}
        </h2>
        {children}
      </header>
      <div className="approval-body">
        <Section title="Payload">
          <JsonView name="Payload" value={message.payload} />
        </Section>
        {useMayOperate() ? <Answering item={item} /> : <ReadOnlyNote action="answer" />}
      </div>
      <ApprovalStatus item={item} />
    </article>
  );
}

function Answering({ item }: { item: ApprovalItem }): ReactNode {
  const { id, names, namespace, workflowId, version, outcome } = item;
  // The execution's own version, which need not be the current one.
  const own = { namespace, workflowId, version };
  const schemas = useRead(["signal schemas", own], () => readSignalSchemas(own), { keepsPrevious: true });
  // A race has no default, so that nobody sends a signal that they did not choose.
  const [chosen, setChosen] = useKept(["signal", id], "");
  const name = names.length > 1 ? chosen : item.name;
  return (
    <div className="stack">
      {names.length > 1 && (
        <select
          aria-label="Signal"
          disabled={outcome !== undefined}
          value={chosen}
          onChange={({ target }) => setChosen(target.value)}
        >
          <option value="" disabled>
            Choose a signal
          </option>
          {names.map((each) => (
            <option key={each} value={each}>
              {each}
            </option>
          ))}
        </select>
      )}
      {name !== "" && (
        <Loaded reading={schemas}>
          {(byName) => <AnswerForm key={name} item={item} name={name} schema={byName.get(name)} />}
        </Loaded>
      )}
    </div>
  );
}
