import { type ExecutionState, hasEnded } from "millrace/client";
import type { ReactNode } from "react";
import { ExecutionLink } from "../executions/execution-link.js";
import { Fact, Section } from "../ui/section.js";
import { Elapsed, MomentBy } from "../ui/time.js";
import { Children } from "./children.js";
import { Differences } from "./differences.js";
import { Losses } from "./losses.js";
import { Messages } from "./messages.js";
import { ExecutionInput } from "./node-input.js";
import { Obstacle } from "./obstacle.js";
import { Successors } from "./successors.js";
import { Undos } from "./undos.js";
import { Waits } from "./waits.js";

export function Overview({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, status } = execution;
  return (
    <>
      {/* The cards come first, so that no notice can move their buttons. */}
      <Waits execution={execution} />
      <Successors execution={execution} />
      <Obstacle execution={execution} />
      <Differences execution={execution} />
      <Losses execution={execution} />
      <Undos execution={execution} />
      <Details execution={execution} />
      <Children execution={execution} />
      <Section title="Input">
        <ExecutionInput id={id} />
      </Section>
      <Section title="Results">
        <Messages execution={execution} empty={hasEnded(status) ? "It gave no result." : "None yet."} />
      </Section>
    </>
  );
}

function Details({ execution }: { execution: ExecutionState }): ReactNode {
  const { id, version, createdAt, endedAt, startedBy, priority, parentId, originId, key, tags } = execution;
  return (
    <Section title="Details">
      <dl className="facts">
        <Fact name="Id">
          <code className="selectable">{id}</code>
        </Fact>
        <Fact name="Key">{key && <code className="selectable">{key}</code>}</Fact>
        <Fact name="Tags">
          {Object.entries(tags)
            .map((tag) => tag.join("="))
            .join(", ")}
        </Fact>
        <Fact name="Started">
          <MomentBy at={createdAt} by={startedBy} />
        </Fact>
        <Fact name="Duration">
          <Elapsed from={createdAt} to={endedAt} />
        </Fact>
        <Fact name="Version">
          <code>{version}</code>
        </Fact>
        <Fact name="Priority">{priority !== 0 && priority}</Fact>
        <Fact name="Parent">{parentId && <ExecutionLink id={parentId} />}</Fact>
        <Fact name="Origin">{originId && <ExecutionLink id={originId} />}</Fact>
      </dl>
    </Section>
  );
}
