import type { WorkflowTypes } from "../format/workflow.js";
import type { Backend, ExecutionReport, HistoryQuery, StartRequest } from "./backend.js";
import { unknownExecution } from "./errors.js";
import type { ExecutionSummary, Message, NodeRun, SignalReceipt } from "./execution.js";
import { ExecutionError, type ExecutionErrorCode } from "./execution-error.js";
import type { ExecutionStatus } from "./lifecycle.js";
import type { Page, PageRequest } from "./paging.js";
import { paginate } from "./paging.js";
import type {
  ExecutionState,
  GeneratedNodeId,
  NodeId,
  OptionsParameter,
  SignalName,
  SignalOptions,
  Wait,
  WorkflowEvent,
} from "./typed.js";

export type StartOptions = Pick<StartRequest, "idempotencyKey" | "priority" | "metadata">;

/** The input may be left out where the schema accepts `undefined` or `{}`. */
export type StartParameters<Input> = true extends
  | (undefined extends Input ? true : never)
  | (Record<never, never> extends Input ? true : never)
  ? [input?: Input, options?: StartOptions]
  : [input: Input, options?: StartOptions];

export interface Abortable {
  /** Ends a stream quietly, and rejects a promise with its reason. The execution goes on. */
  readonly abortSignal?: AbortSignal;
}

export interface WatchOptions extends Abortable {
  /** Go on with the execution that continued this one, if there is one when it ends. */
  readonly follow?: boolean;
}

/** One execution, typed by its workflow: the same in process and over the network. */
export class ExecutionHandle<Types extends WorkflowTypes = WorkflowTypes> {
  readonly id: string;
  readonly #backend: Backend;

  constructor(backend: Backend, id: string) {
    this.#backend = backend;
    this.id = id;
  }

  async summary(): Promise<ExecutionSummary> {
    const execution = await this.#backend.execution(this.id);
    if (!execution) throw unknownExecution(this.id);
    return execution;
  }

  async status(): Promise<ExecutionStatus> {
    return (await this.summary()).status;
  }

  /** The input as it was sent. */
  input(): Promise<Types["input"]> {
    return this.#backend.input(this.id);
  }

  nodes(): Promise<NodeRun<NodeId<Types> | GeneratedNodeId>[]> {
    return this.#backend.nodes(this.id);
  }

  /** The open waits for a signal. */
  async waits(): Promise<Wait<Types>[]> {
    const waits = await this.#backend.waits(this.id);
    // The engine finds no waits for an execution that does not exist, which must be `NOT_FOUND`.
    if (waits.length === 0) await this.summary();
    return waits;
  }

  /** Why it is not moving, when no wait or timer explains that. */
  blockedBy(): Promise<string | null> {
    return this.#backend.blockedBy(this.id);
  }

  /** A page of what a node has emitted so far. */
  output<Id extends NodeId<Types>>(
    nodeId: Id,
    page?: PageRequest,
  ): Promise<Page<Message<Types["nodes"][Id]>>> {
    return this.#backend.output({ executionId: this.id, nodeId }, page) as Promise<Page<Message<never>>>;
  }

  /** All that a node has emitted so far, read a page at a time. */
  messages<Id extends NodeId<Types>>(nodeId: Id): AsyncGenerator<Message<Types["nodes"][Id]>, void> {
    return paginate((page) => this.output(nodeId, page));
  }

  /** A page of the events so far, of one node if `nodeId` is given, and of some `types` if those are. */
  history(
    options: PageRequest & Pick<HistoryQuery, "types"> & { readonly nodeId?: NodeId<Types> } = {},
  ): Promise<Page<WorkflowEvent<Types>>> {
    const { nodeId, types, ...page } = options;
    return this.#backend.history({ executionId: this.id, nodeId, types }, page) as Promise<
      Page<WorkflowEvent<Types>>
    >;
  }

  /** Every event from the start, or after a cursor, with no gap or repeat, until the execution ends. */
  events(options: Abortable & { readonly after?: string } = {}): AsyncGenerator<WorkflowEvent<Types>, void> {
    const events = this.#backend.events(this.id, options.after, options.abortSignal);
    return events as AsyncGenerator<WorkflowEvent<Types>, void>;
  }

  /** The execution with its nodes and waits, now and after each change, until it ends. */
  async *watch({ follow, abortSignal }: WatchOptions = {}): AsyncGenerator<ExecutionState<Types>, void> {
    const backend = this.#backend;
    for (let id: string | null = this.id; id && !abortSignal?.aborted; ) {
      const reports: AsyncIterable<ExecutionReport> = backend.watchExecution(id, abortSignal);
      id = null;
      for await (const report of reports) {
        const [nodes, waits] = await Promise.all([
          report.nodes ?? backend.nodes(report.id),
          report.waits ?? backend.waits(report.id),
        ]);
        yield { ...report, nodes, waits };
        if (follow) id = report.continuedAsId;
      }
    }
  }

  /** This execution once it has ended, however it ended. */
  async awaitEnd({ abortSignal }: Abortable = {}): Promise<ExecutionSummary> {
    const execution = await this.#backend.awaitEnd(this.id, abortSignal);
    abortSignal?.throwIfAborted();
    return execution;
  }

  /** The only result. Follows resumes and retries; throws an `ExecutionError` on any other end. */
  async result(options: Abortable = {}): Promise<Types["result"]> {
    const { results, ...execution } = await this.#succeeded(options);
    const page = results ?? (await this.#backend.output({ executionId: execution.id }, { first: 1 }));
    const [only] = page.edges;
    if (!only) throw new ExecutionError("NO_RESULT", execution);
    if (page.hasNextPage) throw new ExecutionError("MANY_RESULTS", execution);
    return only.node.payload;
  }

  /** All the results, in order. Follows resumes and retries; throws an `ExecutionError` but for success. */
  async results(options: Abortable = {}): Promise<Types["result"][]> {
    const { id, results } = await this.#succeeded(options);
    const payloads: Types["result"][] = [];
    for await (const message of paginate(
      (page) => this.#backend.output({ executionId: id }, page),
      results,
    )) {
      options.abortSignal?.throwIfAborted();
      payloads.push(message.payload);
    }
    return payloads;
  }

  signal<Name extends SignalName<Types>>(
    name: Name,
    ...[options]: OptionsParameter<SignalOptions<Types, Name>>
  ): Promise<SignalReceipt> {
    return this.#backend.signal({ ...options, executionId: this.id, name });
  }

  /** Runs it anew on the current version or, from a node, on the recorded output of the nodes before that. */
  restart(fromNodeId?: NodeId<Types>): Promise<ExecutionHandle<Types>> {
    return this.#handleOf(this.#backend.restart(this.id, fromNodeId));
  }

  /** Continues it with the node's failed messages. Nothing that succeeded runs again. */
  retryNode(nodeId: NodeId<Types>): Promise<ExecutionHandle<Types>> {
    return this.#handleOf(this.#backend.retryNode(this.id, nodeId));
  }

  /** Continues an `ABORTED` execution from its checkpoints. */
  resume(options: { readonly onStartedVersion?: boolean } = {}): Promise<ExecutionHandle<Types>> {
    return this.#handleOf(this.#backend.resume(this.id, options.onStartedVersion));
  }

  /**
   * Moves it to the current graph of its revision, where new nodes behind it count as passed. With `from`, it moves
   * to the current version of any revision, and runs again from that node. It keeps its id.
   */
  upgrade(options: { readonly from?: NodeId<Types> | "$start" } = {}): Promise<ExecutionHandle<Types>> {
    return this.#handleOf(this.#backend.upgrade(this.id, options.from));
  }

  cancel(): Promise<ExecutionSummary> {
    return this.#backend.cancel(this.id);
  }

  async #handleOf(execution: Promise<ExecutionSummary>): Promise<ExecutionHandle<Types>> {
    return createHandle(this.#backend, (await execution).id);
  }

  async #succeeded({ abortSignal }: Abortable): Promise<ExecutionReport> {
    for (let id = this.id; ; ) {
      const execution = await this.#backend.awaitEnd(id, abortSignal, true);
      abortSignal?.throwIfAborted();
      if (execution.continuedAsId) id = execution.continuedAsId;
      else if (execution.status === "SUCCESS") return execution;
      else throw new ExecutionError(execution.status as ExecutionErrorCode, execution);
    }
  }
}

export function createHandle<Types extends WorkflowTypes>(
  backend: Backend,
  id: string,
): ExecutionHandle<Types> {
  return new ExecutionHandle(backend, id);
}
