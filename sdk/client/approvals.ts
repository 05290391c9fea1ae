import type { WorkflowTypes } from "../format/workflow.js";
import type { Message, WaitSummary } from "../model/execution.js";
import type { WaitQuery } from "../model/filters.js";
import type { Abortable } from "../model/handle.js";
import type { Page, PageRequest } from "../model/paging.js";
import { mapPage } from "../model/paging.js";
import type { Approval } from "../model/typed.js";
import { type FieldData, field, valueFrom } from "./graphql/field.js";
import type { RemoteBackend } from "./graphql/remote-backend.js";
import { MESSAGE, PAGE, pageOf, type RelayPage, readPage, relayPage, WAIT } from "./graphql/selections.js";
import type { ServerConnection } from "./network/connection.js";

export interface ApprovalFilter extends Omit<WaitQuery, "within"> {}

/** The open waits of one workflow, or of all. */
export interface ApprovalSource<Types extends WorkflowTypes = WorkflowTypes, Filter = unknown> {
  /** A page of the open waits for a signal, oldest first. */
  approvals(options?: Filter & PageRequest): Promise<Page<Approval<Types>>>;
  /** Yields the first page, at once and after each change. */
  watchApprovals(
    options?: Filter & Pick<PageRequest, "first"> & Abortable,
  ): AsyncGenerator<Page<Approval<Types>>, void>;
}

interface WaitWithMessage extends WaitSummary {
  readonly message: Message;
  readonly execution: Pick<Approval, "namespace" | "workflowId">;
}

const FILTER = { namespace: "String", workflowId: "ID", executionId: "ID" };
const WAITS_WITH_MESSAGES = relayPage(`${WAIT} message { ${MESSAGE} } execution { workflowId namespace }`);
const APPROVALS = field("query", "approvals", { ...FILTER, ...PAGE }, WAITS_WITH_MESSAGES);
const WATCH_APPROVALS = field(
  "subscription",
  "approvals",
  { ...FILTER, first: PAGE.first },
  WAITS_WITH_MESSAGES,
);

export function approvalSource(
  connection: ServerConnection,
  backend: RemoteBackend,
): ApprovalSource<WorkflowTypes, ApprovalFilter> {
  function approvalOf({ execution, ...wait }: WaitWithMessage): Approval {
    const { id: waitId, executionId, nodeId, name } = wait;
    return {
      ...wait,
      ...execution,
      answer: (options) => backend.signal({ ...options, executionId, nodeId, name, waitId }),
      answerWith: (other, options) =>
        backend.signal({ ...options, executionId, nodeId, name: other, waitId }),
    };
  }

  function pageOfApprovals(page: Page<WaitWithMessage>): Page<Approval> {
    return mapPage(page, ({ node }) => approvalOf(node));
  }

  return {
    approvals: async (options = {}) =>
      pageOfApprovals(
        await readPage(options, (page) => valueFrom(connection.request(APPROVALS({ ...options, ...page })))),
      ),
    async *watchApprovals({ abortSignal, ...options } = {}) {
      const pages = connection.stream<FieldData<RelayPage<WaitWithMessage>>>(
        () => WATCH_APPROVALS(options),
        abortSignal,
      );
      for await (const { value } of pages) yield pageOfApprovals(pageOf(value));
    },
  };
}
