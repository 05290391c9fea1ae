import { DEFAULT_NAMESPACE, type WorkflowTypes } from "../format/workflow.js";
import type { Bulk } from "../model/bulk.js";
import { checkedFilter } from "../model/checked-filter.js";
import { checkOptions, START_OPTIONS } from "../model/checked-options.js";
import type { ExecutionChange, ExecutionSummary } from "../model/execution.js";
import type { ExecutionFilter } from "../model/filters.js";
import { type Abortable, createHandle, type ExecutionHandle, type StartOptions } from "../model/handle.js";
import { KeyHandle } from "../model/key-handle.js";
import type { Page, PageRequest } from "../model/paging.js";
import type { Activity, FailureGroup } from "../model/statistics.js";
import { type Administration, administration, type InNamespace } from "./administration.js";
import { type ApprovalFilter, type ApprovalSource, approvalSource } from "./approvals.js";
import { bulk } from "./bulk.js";
import { field, valueFrom, valuesFrom } from "./graphql/field.js";
import { RemoteBackend } from "./graphql/remote-backend.js";
import { EXECUTION, PAGE, readPage, relayPage } from "./graphql/selections.js";
import { ServerConnection } from "./network/connection.js";
import type { ClientOptions } from "./options.js";
import { type WorkflowClient, workflowClient } from "./workflow-client.js";

/** An untyped client, which addresses workflows by id. A generated client adds the typed `workflows`. */
export interface Client extends Administration, Bulk, ApprovalSource<WorkflowTypes, ApprovalFilter> {
  /**
   * Returns the client of one workflow. `Types` is not checked against the server. The same arguments always return
   * the same object, so a hook can depend on it.
   */
  workflow<Types extends WorkflowTypes = WorkflowTypes>(
    id: string,
    namespace?: string,
  ): WorkflowClient<Types>;
  /** Resolves once the start is stored. It starts only one execution, even if the request has to be retried. */
  start(workflowId: string, input?: unknown, options?: StartOptions & InNamespace): Promise<ExecutionHandle>;
  /** The handle of an execution that was started earlier. Makes no request. */
  get(executionId: string): ExecutionHandle;
  /** The handle of a workflow's latest execution with this key. Makes no request. */
  byKey(workflowId: string, key: string | number, options?: InNamespace): KeyHandle;
  /** A page of executions, newest first. */
  executions(options?: ExecutionFilter & PageRequest): Promise<Page<ExecutionSummary>>;
  countExecutions(filter?: ExecutionFilter): Promise<number>;
  /** The executions that failed or timed out, counted by workflow, node and error. The largest groups come first. */
  failures(options?: ExecutionFilter & Pick<PageRequest, "first">): Promise<FailureGroup[]>;
  /** Counts the executions from `createdAfter` on, in equal parts of that time. The default is 24. */
  activity(
    options: ExecutionFilter & Required<Pick<ExecutionFilter, "createdAfter">> & { readonly parts?: number },
  ): Promise<Activity[]>;
  /** Yields executions as they start or change status. After an outage it catches up, and may repeat a few. */
  watchExecutions(options?: ExecutionFilter & Abortable): AsyncGenerator<ExecutionSummary, void>;
  /** A page of the sub-workflows that an execution started, newest first. */
  children(executionId: string, page?: PageRequest): Promise<Page<ExecutionSummary>>;
  /** Any GraphQL query or mutation. It is sent once. */
  request<Data = unknown>(query: string, variables?: object): Promise<Data>;
  /** Any GraphQL subscription. After an outage it is sent again as it is. */
  subscribe<Data = unknown>(
    query: string,
    variables?: object,
    options?: Abortable,
  ): AsyncGenerator<Data, void>;
}

const FILTER = { filter: "ExecutionFilter" };
const EXECUTIONS = field("query", "executions", { ...FILTER, ...PAGE }, relayPage(EXECUTION));
const COUNT = field("query", "executions", FILTER, "{ totalCount }");
const FAILURES = field(
  "query",
  "failures",
  { ...FILTER, first: "Int" },
  "{ namespace workflowId nodeId error count executionId lastAt }",
);
const ACTIVITY = field("query", "activity", { ...FILTER, parts: "Int" }, "{ from started failed medianMs }");
const WATCH_EXECUTIONS = field(
  "subscription",
  "executionChanges",
  { ...FILTER, after: "String" },
  `{ cursor execution { ${EXECUTION} } }`,
);

async function* watchExecutions(
  connection: ServerConnection,
  { abortSignal, ...filter }: ExecutionFilter & Abortable = {},
): AsyncGenerator<ExecutionSummary, void> {
  let after: string | undefined;
  const changes = valuesFrom<ExecutionChange>(
    connection.stream(() => WATCH_EXECUTIONS({ filter: checkedFilter(filter), after }), abortSignal),
  );
  for await (const { cursor, execution } of changes) {
    after = cursor;
    if (execution) yield execution;
  }
}

/** Creates a client. It is connected only during a request or a subscription, so there is nothing to close. */
export function createClient(options: ClientOptions): Client {
  const connection = new ServerConnection(options);
  const backend = new RemoteBackend(connection);
  const workflows = new Map<string, WorkflowClient>();
  const client: Client = {
    ...administration(connection),
    ...bulk(connection),
    ...approvalSource(connection, backend),
    workflow<Types extends WorkflowTypes>(id: string, namespace = DEFAULT_NAMESPACE) {
      const address = `${namespace}/${id}`;
      if (!workflows.has(address)) workflows.set(address, workflowClient(client, id, namespace));
      return workflows.get(address) as unknown as WorkflowClient<Types>;
    },
    async start(workflowId, input, options) {
      checkOptions("start", options, START_OPTIONS, { namespace: "string" });
      return createHandle(backend, await backend.start({ ...options, workflowId, input }));
    },
    get: (executionId) => createHandle(backend, executionId),
    byKey: (workflowId, key, options) =>
      new KeyHandle(backend, { workflowId, namespace: options?.namespace }, key),
    executions: ({ first, after, ...filter } = {}) =>
      readPage({ first, after }, (page) =>
        valueFrom(connection.request(EXECUTIONS({ filter: checkedFilter(filter), ...page }))),
      ),
    countExecutions: async (filter = {}) =>
      (await valueFrom<{ totalCount: number }>(connection.request(COUNT({ filter: checkedFilter(filter) }))))
        .totalCount,
    failures: async ({ first, ...filter } = {}) =>
      valueFrom(connection.request(FAILURES({ filter: checkedFilter(filter), first }))),
    activity: async ({ parts, ...filter }) =>
      valueFrom(connection.request(ACTIVITY({ filter: checkedFilter(filter), parts }))),
    watchExecutions: (options) => watchExecutions(connection, options),
    children: (executionId, page) => backend.children(executionId, page),
    request: (query, variables) => connection.requestOnce({ query, variables }),
    subscribe: (query, variables, options) =>
      connection.stream(() => ({ query, variables }), options?.abortSignal),
  };
  return client;
}
