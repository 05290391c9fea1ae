import { oneOf, quote } from "../format/problem.js";
import type { WorkflowTypes } from "../format/workflow.js";
import { ANSWER_OPTIONS, checkOptions } from "../model/checked-options.js";
import { MillraceError } from "../model/errors.js";
import type { ExecutionSummary, Message, WaitOutcome, WaitSummary } from "../model/execution.js";
import type { WaitQuery } from "../model/filters.js";
import type { Abortable } from "../model/handle.js";
import type { Page, PageRequest } from "../model/paging.js";
import { mapPage } from "../model/paging.js";
import type { Approval } from "../model/typed.js";
import { type FieldData, field, valueFrom, valuesFrom } from "./graphql/field.js";
import type { RemoteBackend } from "./graphql/remote-backend.js";
import { MESSAGE, PAGE, type RelayPage, readPage, relayPage, WAIT } from "./graphql/selections.js";
import type { ServerConnection } from "./network/connection.js";

export interface ApprovalFilter extends Omit<WaitQuery, "within"> {}

/** The open waits of one workflow, or of all. */
export interface ApprovalSource<Types extends WorkflowTypes = WorkflowTypes, Filter = unknown> {
  /** A page of the open waits for a signal, oldest first. */
  approvals(options?: Filter & PageRequest): Promise<Page<Approval<Types>>>;
  /** Yields the first page, at once and after each change. Each message is transferred once. */
  watchApprovals(
    options?: Filter & Pick<PageRequest, "first"> & Abortable,
  ): AsyncGenerator<Page<Approval<Types>>, void>;
}

interface ListedWait extends WaitSummary {
  readonly execution: Pick<ExecutionSummary, "namespace" | "workflowId" | "version" | "status">;
}
interface Held {
  readonly message: Message;
}

const MESSAGES_PER_READ = 100;

const FILTER = { namespace: "String", workflowId: "ID", executionId: "ID", nodeId: "ID" };
const LISTED = `${WAIT} execution { workflowId namespace version status }`;
const HELD = `message { ${MESSAGE} }`;
const APPROVALS = field("query", "approvals", { ...FILTER, ...PAGE }, relayPage(`${LISTED} ${HELD}`));
const MESSAGES = field("query", "approvals", { ...FILTER, ...PAGE }, relayPage(HELD));
const WATCH_WAITS = field("subscription", "approvals", { ...FILTER, first: PAGE.first }, relayPage(LISTED));
const OUTCOME = field(
  "query",
  "execution",
  { id: "ID!" },
  "{ waitOutcome(waitId: $waitId) { status name decision by } }",
  { waitId: "ID!" },
);

/** Adds to `messages`, by cursor, those of `cursors` that it lacks. A wait that has closed meanwhile gets none. */
async function readMissing(
  messages: Map<string, Message>,
  cursors: readonly string[],
  read: (page: PageRequest) => AsyncIterable<RelayPage<Held>>,
): Promise<void> {
  for (let index = 0, most = MESSAGES_PER_READ; index < cursors.length; ) {
    const next = cursors.slice(index, index + most);
    const known = next.findIndex((cursor) => messages.has(cursor));
    const first = known === -1 ? next.length : known;
    try {
      for await (const { edges } of first > 0 ? read({ first, after: cursors[index - 1] }) : [])
        for (const { cursor, node } of edges) messages.set(cursor, node.message);
      index++;
    } catch (error) {
      if (first === 1 || !(error instanceof MillraceError && error.code === "TOO_LARGE")) throw error;
      most = Math.ceil(first / 4);
    }
  }
}

export function approvalSource(
  connection: ServerConnection,
  backend: RemoteBackend,
): ApprovalSource<WorkflowTypes, ApprovalFilter> {
  function approvalOf({ execution: { status, ...workflow }, ...wait }: ListedWait & Held): Approval {
    const { id: waitId, executionId, nodeId, names } = wait;
    const answerWith: Approval["answerWith"] = async (name, options) => {
      checkOptions("answer", options, ANSWER_OPTIONS);
      return backend.signal({ ...options, executionId, nodeId, name, waitId });
    };
    return {
      ...wait,
      ...workflow,
      awaitsResume: status === "ABORTED",
      answerWith,
      async answer(options) {
        if (names.length === 1) return answerWith(wait.name, options);
        const problem = `Node ${quote(nodeId)} waits for ${oneOf(names.map(quote))}. Choose one with answerWith.`;
        throw new MillraceError("BAD_INPUT", problem);
      },
      async readOutcome({ abortSignal } = {}) {
        const execution = await valueFrom<{ waitOutcome: WaitOutcome | null } | null>(
          connection.longPoll(OUTCOME({ id: executionId, waitId }), abortSignal),
        );
        return execution
          ? execution.waitOutcome
          : { status: "STOPPED", name: null, decision: null, by: null };
      },
    };
  }

  return {
    async approvals(options = {}) {
      const waits = await readPage<ListedWait & Held>(options, (page) =>
        valueFrom(connection.request(APPROVALS({ ...options, ...page }))),
      );
      return mapPage(waits, ({ node }) => approvalOf(node));
    },

    async *watchApprovals({ abortSignal, ...options } = {}) {
      const pages = connection.stream<FieldData<RelayPage<ListedWait>>>(
        () => WATCH_WAITS(options),
        abortSignal,
      );
      const messages = new Map<string, Message>();
      for await (const { edges, pageInfo } of valuesFrom(pages)) {
        const cursors = new Set(edges.map(({ cursor }) => cursor));
        for (const cursor of messages.keys()) if (!cursors.has(cursor)) messages.delete(cursor);
        // As a stream, the query outlasts an outage as the subscription does.
        await readMissing(messages, [...cursors], (page) =>
          valuesFrom(connection.stream(() => MESSAGES({ ...options, ...page }), abortSignal)),
        );
        if (abortSignal?.aborted) return;
        yield {
          edges: edges.flatMap(({ cursor, node }) => {
            const message = messages.get(cursor);
            return message ? { cursor, node: approvalOf({ ...node, message }) } : [];
          }),
          hasNextPage: pageInfo.hasNextPage,
        };
      }
    },
  };
}
