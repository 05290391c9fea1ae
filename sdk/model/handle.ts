import type { WorkflowTypes } from "../format/workflow.js";
import type { FailedAttempt } from "./attempts.js";
import type {
  Backend,
  CancelOptions,
  ExecutionReport,
  HistoryQuery,
  RedoOptions,
  RestartOptions,
  StartRequest,
} from "./backend.js";
import { checkNodeId, checkOptions, SIGNAL_OPTIONS } from "./checked-options.js";
import { unknownExecution } from "./errors.js";
import type { ExecutionSummary, Message, NodeRun, SignalReceipt, Undo } from "./execution.js";
import { ExecutionError, type ExecutionErrorCode } from "./execution-error.js";
import type { ExecutionStatus } from "./lifecycle.js";
import type { Page, PageRequest } from "./paging.js";
import { paginate } from "./paging.js";
import type { InTransaction, ReceiptIn, Transaction } from "./transaction.js";
import type {
  EventOf,
  ExecutionState,
  GeneratedNodeId,
  NodeId,
  OptionsParameter,
  SignalName,
  SignalOptions,
  Wait,
} from "./typed.js";

export type StartOptions = Pick<
  StartRequest,
  "idempotencyKey" | "priority" | "metadata" | "tags" | "startAt" | "ifRunning"
>;

/** The input may be left out where the schema accepts `undefined` or `{}`. */
export type StartParameters<Input, More = unknown> = true extends
  | (undefined extends Input ? true : never)
  | (Record<never, never> extends Input ? true : never)
  ? [input?: Input, options?: StartOptions & More]
  : [input: Input, options?: StartOptions & More];

export interface Abortable {
  /** Ends a stream quietly, and rejects a promise with its reason. The execution goes on. */
  readonly abortSignal?: AbortSignal;
}

export interface InTree<Descendants extends boolean> {
  /** Cover its children, and theirs, too. */
  readonly descendants?: Descendants;
}

export interface WatchOptions extends Abortable {
  /** Go on with the execution that continued this one, if there is one when it ends. */
  readonly follow?: boolean;
}

/** What can be done with an execution, typed by its workflow: the same in process and over the network. */
export abstract class Handle<Types extends WorkflowTypes> {
  readonly #backend: Backend;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** The id of the execution that it stands for now. */
  protected abstract locate(): string | Promise<string>;

  async summary(): Promise<ExecutionSummary> {
    const id = await this.locate();
    const execution = await this.#backend.execution(id);
    if (!execution) throw unknownExecution(id);
    return execution;
  }

  async status(): Promise<ExecutionStatus> {
    return (await this.summary()).status;
  }

  /** The input as it was sent. */
  async input(): Promise<Types["input"]> {
    return this.#backend.input(await this.locate());
  }

  async nodes(): Promise<NodeRun<NodeId<Types> | GeneratedNodeId>[]> {
    return this.#backend.nodes(await this.locate());
  }

  /** The open waits for a signal. */
  async waits<Descendants extends boolean = false>(
    options?: InTree<Descendants>,
  ): Promise<Wait<Types, Descendants>[]> {
    const waits = await this.#backend.waits(await this.locate(), options);
    // The engine finds no waits for an execution that does not exist, which must be `NOT_FOUND`.
    if (waits.length === 0) await this.summary();
    return waits as Wait<Types, Descendants>[];
  }

  /** Why it is not moving, when no wait or timer explains that. */
  async blockedBy(): Promise<string | null> {
    return this.#backend.blockedBy(await this.locate());
  }

  /** A page of what a node has emitted so far. */
  async output<Id extends NodeId<Types>>(
    nodeId: Id,
    page?: PageRequest,
  ): Promise<Page<Message<Types["nodes"][Id]>>> {
    return this.#backend.output({ executionId: await this.locate(), nodeId }, page) as Promise<
      Page<Message<never>>
    >;
  }

  /** All that a node has emitted so far, read a page at a time. */
  async *messages<Id extends NodeId<Types>>(nodeId: Id): AsyncGenerator<Message<Types["nodes"][Id]>, void> {
    const execution = createHandle<Types>(this.#backend, await this.locate());
    yield* paginate((page) => execution.output(nodeId, page));
  }

  /** A page of a node's failed attempts, oldest first. */
  async attempts(nodeId: NodeId<Types>, page?: PageRequest): Promise<Page<FailedAttempt>> {
    return this.#backend.attempts({ executionId: await this.locate(), nodeId }, page);
  }

  /** A page of the events so far, of one node if `nodeId` is given, and of some `types` if those are. */
  async history<Descendants extends boolean = false>(
    options: PageRequest &
      InTree<Descendants> &
      Pick<HistoryQuery, "types"> & { readonly nodeId?: NodeId<Types> } = {},
  ): Promise<Page<EventOf<Types, Descendants>>> {
    const { nodeId, types, descendants, ...page } = options;
    const query = { executionId: await this.locate(), nodeId, types, descendants };
    return this.#backend.history(query, page) as Promise<Page<never>>;
  }

  /** Every event from the start, or after a cursor, with no gap or repeat, until the execution ends. */
  async *events<Descendants extends boolean = false>({
    after,
    abortSignal,
    descendants,
  }: Abortable & InTree<Descendants> & { readonly after?: string } = {}): AsyncGenerator<
    EventOf<Types, Descendants>,
    void
  > {
    const events = this.#backend.events(await this.locate(), after, abortSignal, { descendants });
    yield* events as AsyncGenerator<never, void>;
  }

  /** The execution with its nodes and waits, now and after each change, until it ends. */
  async *watch<Descendants extends boolean = false>({
    follow,
    abortSignal,
    descendants,
  }: WatchOptions & InTree<Descendants> = {}): AsyncGenerator<ExecutionState<Types, Descendants>, void> {
    const backend = this.#backend;
    for (let id: string | null = await this.locate(); id && !abortSignal?.aborted; ) {
      const reports: AsyncIterable<ExecutionReport> = backend.watchExecution(id, abortSignal, {
        descendants,
      });
      id = null;
      for await (const report of reports) {
        const [nodes, waits] = await Promise.all([
          report.nodes ?? backend.nodes(report.id),
          report.waits ?? backend.waits(report.id, { descendants }),
        ]);
        yield { ...report, nodes, waits: waits as Wait<Types, Descendants>[] };
        if (follow) id = report.continuedAsId;
      }
    }
  }

  /** This execution once it has ended, however it ended, and its undo can make no more progress. */
  async awaitEnd({ abortSignal }: Abortable = {}): Promise<ExecutionSummary> {
    const execution = await this.#backend.awaitEnd(await this.locate(), abortSignal);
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

  /** Runs it anew on the current version or, from a node, on the recorded output of the nodes before that. */
  async restart(fromNodeId?: NodeId<Types>, options?: RestartOptions): Promise<ExecutionHandle<Types>> {
    if (fromNodeId !== undefined) checkNodeId("restart", fromNodeId);
    checkOptions("restart", options, { idempotencyKey: "other" });
    return this.#handleAfter((id) => this.#backend.restart(id, fromNodeId, options));
  }

  /** Continues it with the node's failed messages. Nothing that succeeded runs again. */
  async retryNode(nodeId: NodeId<Types>): Promise<ExecutionHandle<Types>> {
    checkNodeId("retryNode", nodeId);
    return this.#handleAfter((id) => this.#backend.retryNode(id, nodeId));
  }

  /** Continues an ended execution with only the messages that the node dropped or sent to `errors`. */
  async redoFailed(
    nodeId: NodeId<Types>,
    options?: RedoOptions<NodeId<Types>>,
  ): Promise<ExecutionHandle<Types>> {
    checkNodeId("redoFailed", nodeId);
    checkOptions("redoFailed", options, { runAgain: "other" });
    return this.#handleAfter((id) => this.#backend.redoFailed(id, nodeId, options));
  }

  /** Continues an `ABORTED` execution from its checkpoints. */
  async resume(options: { readonly onStartedVersion?: boolean } = {}): Promise<ExecutionHandle<Types>> {
    checkOptions("resume", options, { onStartedVersion: "boolean" });
    return this.#handleAfter((id) => this.#backend.resume(id, options.onStartedVersion));
  }

  /**
   * Moves it to the current graph of its revision, where new nodes behind it count as passed. With `from`, it moves
   * to the current version of any revision, and runs again from that node. It keeps its id.
   */
  async upgrade(options: { readonly from?: NodeId<Types> | "$start" } = {}): Promise<ExecutionHandle<Types>> {
    checkOptions("upgrade", options, { from: "string" });
    return this.#handleAfter((id) => this.#backend.upgrade(id, options.from));
  }

  /** Resolves once it has ended. Its undo goes on after that, and `awaitEnd` waits for it. */
  async cancel(options?: CancelOptions): Promise<ExecutionSummary> {
    checkOptions("cancel", options, { undo: "boolean" });
    return this.#backend.cancel(await this.locate(), options);
  }

  /** Resolves once neither it nor a descendant begins another attempt. Those under way finish. */
  async pause(): Promise<ExecutionSummary> {
    return this.#backend.pause(await this.locate());
  }

  async unpause(): Promise<ExecutionSummary> {
    return this.#backend.unpause(await this.locate());
  }

  /** Begins an undo that is pending, or tries a failed or held one again. `awaitEnd` waits for it. */
  async undo(): Promise<ExecutionSummary> {
    return this.#backend.undo(await this.locate());
  }

  /** A page of what there is to undo, latest step first, with the state of each. */
  async undos(page?: PageRequest): Promise<Page<Undo>> {
    return this.#backend.undos(await this.locate(), page);
  }

  async #handleAfter(command: (id: string) => Promise<ExecutionSummary>): Promise<ExecutionHandle<Types>> {
    return createHandle(this.#backend, (await command(await this.locate())).id);
  }

  async #succeeded({ abortSignal }: Abortable): Promise<ExecutionReport> {
    for (let id = await this.locate(); ; ) {
      const execution = await this.#backend.awaitEnd(id, abortSignal, true);
      abortSignal?.throwIfAborted();
      if (execution.continuedAsId) id = execution.continuedAsId;
      else if (execution.status === "SUCCESS") return execution;
      else throw new ExecutionError(execution.status as ExecutionErrorCode, execution);
    }
  }
}

/** One execution. */
export class ExecutionHandle<Types extends WorkflowTypes = WorkflowTypes> extends Handle<Types> {
  readonly id: string;
  readonly #backend: Backend;

  constructor(backend: Backend, id: string) {
    super(backend);
    this.#backend = backend;
    this.id = id;
  }

  protected locate(): string {
    return this.id;
  }

  /** With the engine's option `transaction`, it is sent if and only if that commits, and there is no receipt. */
  async signal<Name extends SignalName<Types>, In extends Transaction | undefined = undefined>(
    name: Name,
    ...[options]: OptionsParameter<SignalOptions<Types, Name> & InTransaction<In>>
  ): Promise<ReceiptIn<In, SignalReceipt>> {
    checkOptions("signal", options, SIGNAL_OPTIONS);
    const { transaction, ...signal } = options ?? {};
    const request = { ...signal, executionId: this.id, name };
    const backend = this.#backend;
    return (
      transaction === undefined ? backend.signal(request) : backend.signalInTransaction(request, transaction)
    ) as Promise<never>;
  }
}

export function createHandle<Types extends WorkflowTypes>(
  backend: Backend,
  id: string,
): ExecutionHandle<Types> {
  return new ExecutionHandle(backend, id);
}
