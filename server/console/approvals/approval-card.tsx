import "./approvals.css";
import { Hand } from "lucide-react";
import type { Approval, DeployedWorkflow, JsonObject } from "millrace/client";
import { type ReactNode, useState } from "react";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { useMayOperate } from "../app/viewer.js";
import { JsonView } from "../ui/json-view.js";
import { Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";
import { Moment } from "../ui/time.js";
import { AnswerForm } from "./answer-form.js";

const SCHEMAS = "query ($id: ID!) { execution(id: $id) { workflow { signalSchemas } } }";

/** Those of the version that the execution runs, which need not be the current one. */
async function readSignalSchemas(id: string): Promise<Map<string, JsonObject>> {
  const { execution } = await client.request<{
    execution: { workflow: Pick<DeployedWorkflow, "signalSchemas"> | null } | null;
  }>(SCHEMAS, { id });
  return new Map(Object.entries(execution?.workflow?.signalSchemas ?? {}));
}

export function ApprovalCard({
  approval,
  children,
}: {
  approval: Approval;
  children?: ReactNode;
}): ReactNode {
  const { executionId, names, nodeId, since, expiresAt, message } = approval;
  const schemas = useRead(["signal schemas", executionId], () => readSignalSchemas(executionId));
  const mayOperate = useMayOperate();
  const isRace = names.length > 1;
  // A race has no default, so that nobody sends a signal that they did not choose.
  const [name, setName] = useState(isRace ? undefined : approval.name);
  const awaited = names.join(" or ");
  return (
    <article className="approval card" aria-label={`${nodeId} waits for ${awaited}`}>
      <header data-tone="waiting">
        <Hand />
        <div>
          <h2>
            {nodeId} <span>waits for</span> {awaited}
          </h2>
          <p className="muted">
            Opened <Moment at={since} />
            {expiresAt && (
              <>
                , times out <Moment at={expiresAt} />
              </>
            )}
          </p>
        </div>
        {children}
      </header>
      <div className="approval-body">
        <Section title="Payload">
          <JsonView name="Payload" value={message.payload} />
        </Section>
        {mayOperate && (
          <div className="stack">
            {isRace && (
              <select aria-label="Signal" value={name ?? ""} onChange={({ target }) => setName(target.value)}>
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
            {name !== undefined && (
              <Loaded reading={schemas}>
                {(byName) => (
                  <AnswerForm key={name} approval={approval} name={name} schema={byName.get(name)} />
                )}
              </Loaded>
            )}
          </div>
        )}
      </div>
    </article>
  );
}
