import { v7 as uniqueKey } from "uuid";
import type { Json } from "../../format/json.js";
import type { FailedAttempt } from "../../model/attempts.js";
import type {
  Backend,
  CancelOptions,
  ExecutionReport,
  HistoryQuery,
  KeyAddress,
  KeySignalRequest,
  OutputQuery,
  RedoOptions,
  RestartOptions,
  SignalRequest,
  StartRequest,
  TreeOptions,
} from "../../model/backend.js";
import { MillraceError, unknownExecution } from "../../model/errors.js";
import type { ExecutionEvent } from "../../model/events.js";
import type {
  ExecutionSummary,
  KeySignalReceipt,
  Message,
  NodeRun,
  SignalReceipt,
  Undo,
  WaitSummary,
} from "../../model/execution.js";
import { awaitsResume, hasEnded, isUndoing } from "../../model/lifecycle.js";
import type { Page, PageRequest } from "../../model/paging.js";
import type { InTransaction } from "../../model/transaction.js";
import type { ServerConnection } from "../network/connection.js";
import { type Operation, ServerError } from "../network/transport.js";
import * as operations from "./execution-operations.js";
import { type FieldData, field, type Prepared, valueFrom, valuesFrom } from "./field.js";
import { EXECUTION, pageOf, type RelayPage, readPage } from "./selections.js";
import { checkSendable } from "./sendable.js";

type Part<Value> = { readonly part: Value } | null;
type Ending = ExecutionSummary & { readonly results?: RelayPage<Message> };

/** Prepares a mutation that acts on one execution and returns an execution. */
function control<Name extends string>(
  name: string,
  parameters: Record<Name, string>,
): Prepared<Name | "executionId"> {
  return field("mutation", name, { executionId: "ID!", ...parameters }, `{ ${EXECUTION} }`);
}

const RESTART = control("restart", { fromNodeId: "ID", idempotencyKey: "String" });
const RETRY_NODE = control("retryNode", { nodeId: "ID!" });
const REDO_FAILED = control("redoFailed", { nodeId: "ID!", runAgain: "[ID!]" });
const PAUSE = control("pause", {});
const UNPAUSE = control("unpause", {});
const RESUME = control("resume", { onStartedVersion: "Boolean" });
const UPGRADE = control("upgrade", { from: "ID" });
const CANCEL = control("cancel", { undo: "Boolean" });
const UNDO = control("undo", {});

/** With a request id, a signal is safe to send again when the response is lost. */
function repeatable<Request extends Omit<SignalRequest, "executionId">>(request: Request): Request {
  checkSendable("signal's data", request.data);
  return { ...request, requestId: request.idempotencyKey === undefined ? uniqueKey() : undefined };
}

/** The executions of a server, through its GraphQL API. */
export class RemoteBackend implements Backend {
  readonly #connection: ServerConnection;

  constructor(connection: ServerConnection) {
    this.#connection = connection;
  }

  /** Returns the execution's id. An idempotency key makes it safe to retry when the response is lost. */
  async start(request: StartRequest): Promise<string> {
    if ((request as InTransaction).transaction !== undefined) throw noTransactions();
    checkSendable("input", request.input);
    checkSendable("metadata", request.metadata);
    checkSendable("tags", request.tags);
    checkSendable("startAt", request.startAt);
    const start = operations.START({
      ...request,
      ifRunning: request.ifRunning?.toUpperCase(),
      idempotencyKey: request.idempotencyKey ?? uniqueKey(),
    });
    return (await valueFrom<{ id: string }>(this.#connection.request(start))).id;
  }

  async signal(request: SignalRequest): Promise<SignalReceipt> {
    return valueFrom(this.#connection.request(operations.SIGNAL(repeatable(request))));
  }

  async signalByKey(request: KeySignalRequest): Promise<KeySignalReceipt> {
    return valueFrom(this.#connection.request(operations.SIGNAL_BY_KEY(repeatable(request))));
  }

  async signalInTransaction(): Promise<never> {
    throw noTransactions();
  }

  restart(executionId: string, fromNodeId?: string, options?: RestartOptions): Promise<ExecutionSummary> {
    const idempotencyKey = options?.idempotencyKey ?? uniqueKey();
    return valueFrom(this.#connection.request(RESTART({ executionId, fromNodeId, idempotencyKey })));
  }

  redoFailed(executionId: string, nodeId: string, options?: RedoOptions): Promise<ExecutionSummary> {
    return valueFrom(
      this.#connection.requestOnce(REDO_FAILED({ executionId, nodeId, runAgain: options?.runAgain })),
    );
  }

  pause(executionId: string): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.request(PAUSE({ executionId })));
  }

  /** It is sent once. A repeat would be refused if the execution has run to its end meanwhile. */
  unpause(executionId: string): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.requestOnce(UNPAUSE({ executionId })));
  }

  retryNode(executionId: string, nodeId: string): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.requestOnce(RETRY_NODE({ executionId, nodeId })));
  }

  resume(executionId: string, onStartedVersion?: boolean): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.requestOnce(RESUME({ executionId, onStartedVersion })));
  }

  upgrade(executionId: string, from?: string): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.requestOnce(UPGRADE({ executionId, from })));
  }

  cancel(executionId: string, options?: CancelOptions): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.request(CANCEL({ executionId, undo: options?.undo })));
  }

  /** It is sent once. A repeat would begin further attempts if the undo has failed again meanwhile. */
  undo(executionId: string): Promise<ExecutionSummary> {
    return valueFrom(this.#connection.requestOnce(UNDO({ executionId })));
  }

  executionByKey(address: KeyAddress): Promise<ExecutionSummary | null> {
    return valueFrom(this.#connection.request(operations.SUMMARY_BY_KEY(address)));
  }

  async undos(id: string, page?: PageRequest): Promise<Page<Undo>> {
    return pageOf(await this.#part(id, operations.UNDOS({ id, ...page })));
  }

  execution(id: string): Promise<ExecutionSummary | null> {
    return valueFrom(this.#connection.request(operations.SUMMARY({ id })));
  }

  input(id: string): Promise<Json> {
    return this.#part(id, operations.INPUT({ id }));
  }

  nodes(id: string): Promise<NodeRun[]> {
    return this.#part(id, operations.NODES({ id }));
  }

  waits(id: string, options?: TreeOptions): Promise<WaitSummary[]> {
    return this.#part(id, operations.WAITS({ id, ...options }));
  }

  async attempts(
    { executionId: id, nodeId }: Required<OutputQuery>,
    page?: PageRequest,
  ): Promise<Page<FailedAttempt>> {
    return pageOf(await this.#part(id, operations.ATTEMPTS({ id, nodeId, ...page })));
  }

  blockedBy(id: string): Promise<string | null> {
    return this.#part(id, operations.BLOCKED_BY({ id }));
  }

  children(id: string, request: PageRequest = {}): Promise<Page<ExecutionSummary>> {
    return readPage(request, (page) => this.#part(id, operations.CHILDREN({ id, ...page })));
  }

  async history(
    { executionId: id, ...filter }: HistoryQuery,
    request: PageRequest = {},
  ): Promise<Page<ExecutionEvent>> {
    return readPage(request, (page) => this.#part(id, operations.HISTORY({ id, ...filter, ...page })));
  }

  async output({ executionId: id, nodeId }: OutputQuery, page?: PageRequest): Promise<Page<Message>> {
    if (nodeId === undefined) return pageOf(await this.#part(id, operations.RESULTS({ id, ...page })));
    const query = operations.OUTPUT({ id, nodeId, ...page });
    const node = await this.#part<{ output: RelayPage<Message> } | null>(id, query);
    if (node) return pageOf(node.output);
    // `node` is null for an unknown id. Asking for its history throws the engine's own error for that.
    await this.history({ executionId: id, nodeId }, { first: 0 });
    throw new ServerError(`The server has events but no output for the node "${nodeId}".`);
  }

  watchExecution(
    id: string,
    signal?: AbortSignal,
    options?: TreeOptions,
  ): AsyncGenerator<ExecutionReport, void> {
    return valuesFrom(this.#connection.stream(() => operations.WATCH({ id, ...options }), signal));
  }

  async *events(
    executionId: string,
    after?: string,
    signal?: AbortSignal,
    options?: TreeOptions,
  ): AsyncGenerator<ExecutionEvent, void> {
    const fromCursor = (): Operation => operations.EVENTS({ executionId, after, ...options });
    for await (const { value } of this.#connection.stream<FieldData<ExecutionEvent>>(fromCursor, signal)) {
      after = value.cursor;
      yield value;
    }
  }

  async awaitEnd(id: string, signal?: AbortSignal, withResults = false): Promise<ExecutionReport> {
    const query = operations.AWAIT_END({ id, withResults });
    for (let wasAborted = false; ; ) {
      const polled = await valueFrom<Part<Ending>>(this.#connection.longPoll(query, signal));
      const { results, ...execution } = partOf(id, polled);
      // If the server ended the long poll early, the execution may be aborted and about to be resumed automatically.
      const mayResume: boolean = awaitsResume(execution) && !wasAborted;
      wasAborted = mayResume;
      if (hasEnded(execution.status) && !mayResume && !isUndoing(execution))
        return results ? { ...execution, results: pageOf(results) } : execution;
    }
  }

  async #part<Value>(id: string, query: Operation): Promise<Value> {
    return partOf(id, await valueFrom<Part<Value>>(this.#connection.request(query)));
  }
}

function partOf<Value>(id: string, execution: Part<Value>): Value {
  if (!execution) throw unknownExecution(id);
  return execution.part;
}

function noTransactions(): MillraceError {
  return new MillraceError(
    "BAD_INPUT",
    "A client cannot write in your transaction. Use an engine, which may have worker: false.",
  );
}
