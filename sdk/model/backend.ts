import type { WorkflowDefinition } from "../format/definition.js";
import type { Json, JsonObject } from "../format/json.js";
import type { Time } from "../format/time.js";
import type { FailedAttempt } from "./attempts.js";
import type { ExecutionEvent } from "./events.js";
import type {
  ExecutionSummary,
  KeySignalReceipt,
  Message,
  NodeRun,
  SignalReceipt,
  TagValues,
  Undo,
  WaitSummary,
} from "./execution.js";
import type { Page, PageRequest } from "./paging.js";
import type { Transaction } from "./transaction.js";

/** One version of a workflow, as stored. */
export interface DeployedWorkflow {
  readonly id: string;
  readonly namespace: string;
  readonly version: string;
  readonly definition: WorkflowDefinition;
  /** JSON Schema of what callers send: `{}` for a schema that gives none, null or absent for no schema. */
  readonly inputSchema: JsonObject | null;
  readonly signalSchemas: Readonly<Record<string, JsonObject>>;
  /** It holds for all its versions. */
  readonly paused: boolean;
}

export interface RemoveOptions {
  readonly namespace?: string;
  /** Cancel its unfinished executions. Without this, the removal is refused while there are any. */
  readonly cancel?: boolean;
}

export interface RemovedWorkflow {
  readonly id: string;
  readonly namespace: string;
  /** How many unfinished executions were cancelled. */
  readonly cancelled: number;
}

export const IF_RUNNING = ["refuse", "use", "replace"] as const;

export interface StartRequest {
  readonly workflowId: string;
  readonly namespace?: string;
  readonly input?: unknown;
  readonly idempotencyKey?: string;
  readonly priority?: number;
  /** Metadata for the first message. */
  readonly metadata?: JsonObject;
  /** Added to the workflow's own tags, and win over them. */
  readonly tags?: TagValues;
  /** It is queued until then, and holds no slot. */
  readonly startAt?: Time;
  /**
   * If another execution holds its key: `refuse` with `ALREADY_RUNNING` (the default), `use` that one, or `replace` it,
   * which cancels it and begins after its undo.
   */
  readonly ifRunning?: (typeof IF_RUNNING)[number];
  /** Who starts it. */
  readonly by?: string;
  /** Identifies the holder of the access token that starts it. Restarts, retries and resumes inherit it. */
  readonly tokenSubject?: string;
  /** The caller's W3C trace context. An active span wins over it. */
  readonly traceparent?: string;
  readonly tracestate?: string;
}

export interface SignalRequest {
  readonly executionId: string;
  readonly name: string;
  readonly nodeId?: string;
  readonly decision?: string;
  readonly data?: unknown;
  readonly waitId?: string;
  readonly idempotencyKey?: string;
  /**
   * Marks the repeats of one call, which give the first receipt. Unlike `idempotencyKey` it says nothing of
   * the sender's intent, so two calls in quick succession are still a double submit.
   */
  readonly requestId?: string;
  /** Who sent it; becomes the metadata `signal.by`. */
  readonly by?: string;
}

/** Stands for the latest execution that has this key. */
export interface KeyAddress {
  readonly workflowId: string;
  readonly namespace?: string;
  readonly key: string;
}

export interface KeySignalRequest extends KeyAddress, Omit<SignalRequest, "executionId"> {
  /** If the key has no stored execution, the signal is kept this long for its first. */
  readonly keepForMs?: number;
}

export interface CancelOptions {
  /** With `false`, nothing is undone. That also gives up the pending, held or failed undo of one that has ended. */
  readonly undo?: boolean;
}

export interface RestartOptions {
  /** A repeat with the same key returns the first restart. */
  readonly idempotencyKey?: string;
}

export interface RedoOptions<NodeId extends string = string> {
  /** The nodes with side effects that may run again, for all their messages and with new idempotency keys. */
  readonly runAgain?: readonly NodeId[];
}

export interface TreeOptions {
  /** Cover its children, and theirs, too. */
  readonly descendants?: boolean;
}

/** A node's checkpoint or, without `nodeId`, the execution's results. */
export interface OutputQuery {
  readonly executionId: string;
  readonly nodeId?: string;
}

/** An execution's events or, with `nodeId`, one node's. */
export interface HistoryQuery extends OutputQuery, TreeOptions {
  /** Only events of these types. */
  readonly types?: readonly ExecutionEvent["type"][];
}

/** An execution, with whatever a backend that pays for each round trip sent ahead. The rest is asked for. */
export interface ExecutionReport extends ExecutionSummary {
  readonly nodes?: readonly NodeRun[];
  readonly waits?: readonly WaitSummary[];
  /** A page of one, which is all that `result()` needs. */
  readonly results?: Page<Message>;
}

export interface BackendQueries {
  execution(id: string): Promise<ExecutionSummary | null>;
  executionByKey(address: KeyAddress): Promise<ExecutionSummary | null>;
  /** In the order in which they run: the latest step first. */
  undos(executionId: string, page?: PageRequest): Promise<Page<Undo>>;
  input(executionId: string): Promise<Json>;
  nodes(executionId: string): Promise<NodeRun[]>;
  waits(executionId: string, options?: TreeOptions): Promise<WaitSummary[]>;
  /** Oldest first. */
  attempts(query: Required<OutputQuery>, page?: PageRequest): Promise<Page<FailedAttempt>>;
  blockedBy(executionId: string): Promise<string | null>;
  /** A message's `payload` is parsed when it is first read. */
  output(query: OutputQuery, page?: PageRequest): Promise<Page<Message>>;
  history(query: HistoryQuery, page?: PageRequest): Promise<Page<ExecutionEvent>>;
}

export interface BackendCommands {
  signal(request: SignalRequest): Promise<SignalReceipt>;
  signalByKey(request: KeySignalRequest): Promise<KeySignalReceipt>;
  restart(executionId: string, fromNodeId?: string, options?: RestartOptions): Promise<ExecutionSummary>;
  retryNode(executionId: string, nodeId: string): Promise<ExecutionSummary>;
  redoFailed(executionId: string, nodeId: string, options?: RedoOptions): Promise<ExecutionSummary>;
  resume(executionId: string, onStartedVersion?: boolean): Promise<ExecutionSummary>;
  upgrade(executionId: string, fromNodeId?: string): Promise<ExecutionSummary>;
  cancel(executionId: string, options?: CancelOptions): Promise<ExecutionSummary>;
  undo(executionId: string): Promise<ExecutionSummary>;
  pause(executionId: string): Promise<ExecutionSummary>;
  unpause(executionId: string): Promise<ExecutionSummary>;
}

/** What an execution's handle runs on: the engine's operations in process, or GraphQL over the network. */
export interface Backend extends BackendQueries, BackendCommands {
  signalInTransaction(request: SignalRequest | KeySignalRequest, transaction: Transaction): Promise<void>;
  /** `signal` ends a stream quietly. */
  watchExecution(
    id: string,
    signal?: AbortSignal,
    options?: TreeOptions,
  ): AsyncGenerator<ExecutionReport, void>;
  events(
    executionId: string,
    after?: string,
    signal?: AbortSignal,
    options?: TreeOptions,
  ): AsyncGenerator<ExecutionEvent, void>;
  /** Settles early, one way or the other, when `signal` fires. `withResults` says that they are read next. */
  awaitEnd(id: string, signal?: AbortSignal, withResults?: boolean): Promise<ExecutionReport>;
}
