import type { ExecutionState, WorkflowEvent } from "millrace/client";
import { memo, type ReactNode } from "react";
import { client } from "../app/server.js";
import { useNodeLink } from "../app/use-node-link.js";
import { ExecutionLink } from "../executions/execution-link.js";
import { jsonPreview } from "../ui/json-tokens.js";
import { FailureText } from "../ui/notice.js";
import { countOf, formatDuration } from "../ui/numbers.js";
import { isFull, Paged } from "../ui/paged.js";
import { STATUSES, type Tone } from "../ui/status.js";
import { LogLines } from "./log-lines.js";

/** Messages are left to each node's output: they would bury the rest. */
type Logged = Exclude<WorkflowEvent, { type: "MessageEmitted" }>;
type Tellers = {
  readonly [Type in Logged["type"]]: (event: Extract<Logged, { type: Type }>) => {
    readonly tone: Tone;
    readonly text: ReactNode;
    readonly detail?: ReactNode;
  };
};

const preview = (data: unknown): ReactNode => data !== null && <code>{jsonPreview(data)}</code>;

const nodeList = (label: string, ids: readonly string[]): ReactNode =>
  ids.length > 0 && (
    <p className="muted">
      {label} {ids.map((id) => `“${id}”`).join(", ")}
    </p>
  );

const TELLERS: Tellers = {
  ExecutionCreated: () => ({ tone: "idle", text: "Execution created" }),
  ExecutionEnded: ({ status }) => ({
    tone: STATUSES[status].tone,
    text: `Execution ${STATUSES[status].label.toLowerCase()}`,
  }),
  ExecutionMoved: ({ fromVersion, toVersion, addedBehind, removedBehind, byHand, fromNodeId }) => ({
    tone: "running",
    text: (
      <>
        {byHand ? "Upgraded" : "Moved"} from version <code>{fromVersion}</code> to <code>{toVersion}</code>
      </>
    ),
    detail: (
      <>
        {nodeList("Runs again from", fromNodeId === null ? [] : [fromNodeId])}
        {nodeList("Added behind it, and so not run:", addedBehind)}
        {nodeList("Removed behind it:", removedBehind)}
      </>
    ),
  }),
  NodeStarted: () => ({ tone: "idle", text: "Started" }),
  NodeEnded: ({ nodeStatus }) => ({ tone: STATUSES[nodeStatus].tone, text: STATUSES[nodeStatus].label }),
  ProgressReported: ({ data }) => ({ tone: "running", text: "Progress", detail: preview(data) }),
  AttemptFailed: ({ attempt, failure, at, retryAt }) => ({
    tone: "failure",
    text: `Attempt ${attempt} failed, ${retryAt ? `next after ${formatDuration(Date.parse(retryAt) - Date.parse(at))}` : "and was the last"}`,
    detail: <FailureText failure={failure} />,
  }),
  WaitOpened: ({ names }) => ({ tone: "waiting", text: `Waiting for “${names.join("” or “")}”` }),
  SignalTaken: ({ name, decision, by, data }) => ({
    tone: "running",
    text: `“${name}” answered ${decision}${by ? ` by ${by}` : ""}`,
    detail: preview(data),
  }),
  WaitTimedOut: () => ({ tone: "failure", text: "No signal came in time" }),
  SignalExpired: ({ name }) => ({ tone: "idle", text: `An early “${name}” expired` }),
  SignalRefused: ({ name, reason }) => ({ tone: "failure", text: `“${name}” was refused`, detail: reason }),
  ChildStarted: ({ childId }) => ({
    tone: "running",
    text: (
      <>
        Started child <ExecutionLink id={childId} />
      </>
    ),
  }),
  Logged: ({ attempt, lines, dropped }) => ({
    tone: "idle",
    text: `Log of attempt ${attempt}${dropped > 0 ? `, without its first ${countOf(dropped, "line")}` : ""}`,
    detail: <LogLines lines={lines} />,
  }),
  IterationEnded: ({ iteration }) => ({ tone: "running", text: `Iteration ${iteration} ended` }),
};

const LOGGED_TYPES = Object.keys(TELLERS) as Logged["type"][];
const clock = new Intl.DateTimeFormat("en", {
  year: "numeric",
  month: "short",
  day: "numeric",
  hourCycle: "h23",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

interface EventLogProps {
  execution: ExecutionState;
  nodeId?: string;
  types?: readonly Logged["type"][];
  empty?: string;
}

export function EventLog({
  execution,
  nodeId,
  types = LOGGED_TYPES,
  empty = "Nothing has happened yet.",
}: EventLogProps): ReactNode {
  return (
    <div className="event-log">
      <Paged
        name={["events", execution.id, execution.version, nodeId, types]}
        read={(page) => client.get(execution.id).history({ ...page, nodeId, types })}
        size={100}
        revision={execution.nodes}
        isFinal={isFull}
        empty={empty}
      >
        {(event) => <EventRow event={event as Logged} namesNode={nodeId === undefined} />}
      </Paged>
    </div>
  );
}

const EventRow = memo(({ event, namesNode }: { event: Logged; namesNode: boolean }): ReactNode => {
  const { linkTo } = useNodeLink();
  const { tone, text, detail } = TELLERS[event.type](event as never);
  return (
    <li className="event" data-tone={event.inherited ? "idle" : tone} data-inherited={event.inherited}>
      <time dateTime={event.at} title={new Date(event.at).toLocaleString()}>
        {clock.format(new Date(event.at))}
      </time>
      {namesNode && <span>{"nodeId" in event && <a href={linkTo(event.nodeId)}>{event.nodeId}</a>}</span>}
      <div>
        <p>
          {text} {event.inherited && <span className="tag">In the origin, not run again</span>}
        </p>
        {detail}
      </div>
    </li>
  );
});
