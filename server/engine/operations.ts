import type { Problem } from "../../sdk/format/definition.js";
import type { Workflow } from "../../sdk/format/workflow.js";
import type {
  BackendCommands,
  BackendQueries,
  DeployedWorkflow,
  ExecutionReport,
  KeySignalRequest,
  OutputQuery,
  RemovedWorkflow,
  RemoveOptions,
  SignalRequest,
  StartRequest,
  TreeOptions,
} from "../../sdk/model/backend.js";
import type {
  BulkBackend,
  BulkCommand,
  BulkCommandOptions,
  BulkOperation,
  BulkOptions,
} from "../../sdk/model/bulk.js";
import type { CommandRecord, Sender } from "../../sdk/model/commands.js";
import type { DeployCheckPage, ProposedWorkflow } from "../../sdk/model/deploy-check.js";
import type { ExecutionEvent } from "../../sdk/model/events.js";
import type {
  ExecutionChange,
  ExecutionSummary,
  Message,
  WaitOutcome,
  WaitSummary,
} from "../../sdk/model/execution.js";
import type { CommandQuery, ExecutionQuery, WaitQuery } from "../../sdk/model/filters.js";
import type { Limits } from "../../sdk/model/limits.js";
import type { Page, PageRequest } from "../../sdk/model/paging.js";
import type { Activity, FailureGroup, NextTick, SharedLimit } from "../../sdk/model/statistics.js";
import type { Transaction } from "../../sdk/model/transaction.js";

/** The rights of an API key that a server accepts. */
export interface SharedKey {
  readonly name: string | null;
  readonly role: string;
  readonly namespaces?: readonly string[];
}

/** By the keys' fingerprints. */
export type SharedKeys = Readonly<Record<string, SharedKey>>;

/** Reads by id are batched: any number made in one tick cost one statement. */
export interface Queries
  extends BackendQueries,
    Pick<BulkBackend, "bulkOperation" | "bulkOperations" | "bulkRefusals"> {
  /** The current version of each. */
  workflows(namespace?: string): Promise<DeployedWorkflow[]>;
  workflow(id: string, namespace?: string, version?: string): Promise<DeployedWorkflow | null>;
  /** Takes a workflow or a bundle. */
  validate(definition: unknown, namespace?: string): Promise<Problem[]>;

  /** A page of what would become of unfinished executions if servers had only these workflows. */
  checkDeploy(workflows: readonly ProposedWorkflow[], after?: string): Promise<DeployCheckPage>;
  /** How many executions are held, once this server has gone through those that the last deploy affects. */
  countHeld(): Promise<number>;

  /** Newest first. */
  executions(query: ExecutionQuery, page?: PageRequest): Promise<Page<ExecutionSummary>>;
  countExecutions(query: ExecutionQuery): Promise<number>;
  /** The largest groups first. */
  failures(query: ExecutionQuery, first?: number): Promise<FailureGroup[]>;
  /** The time from the filter's `createdAfter` on, in equal parts. */
  activity(query: ExecutionQuery, parts?: number): Promise<Activity[]>;
  nextTicks(workflow: DeployedWorkflow): Promise<NextTick[]>;
  /** Those that the workflows of these namespaces, or of all, declare. */
  sharedLimits(within?: readonly string[]): Promise<SharedLimit[]>;

  /** The `tokenSubject` that it was started with, or null. */
  tokenSubject(executionId: string): Promise<string | null>;

  /** The first execution of the line that it belongs to: its own id, unless it is a successor. Null if it is not stored. */
  firstId(executionId: string): Promise<string | null>;

  countOutput(query: OutputQuery): Promise<number>;

  /** Oldest first. */
  approvals(query: WaitQuery, page?: PageRequest): Promise<Page<WaitSummary>>;
  countApprovals(query: WaitQuery): Promise<number>;
  heldMessage(wait: WaitSummary): Promise<Message>;
  /** Null while it is open. */
  waitOutcome(executionId: string, waitId: string): Promise<WaitOutcome | null>;

  limits(): Promise<Limits>;
  /** The API keys of each running server. */
  sharedKeys(): Promise<SharedKeys[]>;
  /** Newest first. */
  commands(query: CommandQuery, page?: PageRequest): Promise<Page<CommandRecord>>;
}

/** With a `Sender` after its other parameters, a command is recorded in the write that applies it. */
type WithSender<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...parameters: infer Parameters) => infer Result
    ? (...parameters: [...Parameters, sender?: Sender]) => Result
    : never;
};

type BulkCommands = {
  [Command in BulkCommand]: (
    query: ExecutionQuery,
    options?: BulkOptions & BulkCommandOptions[Command],
    sender?: Sender,
  ) => Promise<BulkOperation>;
};

/** Each resolves once what it did is on disk, or throws a `MillraceError` and changes nothing. */
export interface Commands
  extends WithSender<BackendCommands & Pick<BulkBackend, "stopBulkOperation">>,
    BulkCommands {
  /** Takes a workflow or a bundle, and returns what it held, in order. */
  deploy(definition: unknown, namespace?: string, sender?: Sender): Promise<DeployedWorkflow[]>;
  /** Gives this server the workflows' code, in place of any that it has of the same workflow and revision. */
  load(workflows: readonly Workflow[], options?: { readonly replaceAll?: boolean }): Promise<void>;
  removeWorkflow(id: string, options?: RemoveOptions, sender?: Sender): Promise<RemovedWorkflow>;
  /** Pauses all its executions, with their descendants, and those that start later. */
  pauseWorkflow(id: string, namespace?: string, sender?: Sender): Promise<DeployedWorkflow>;
  unpauseWorkflow(id: string, namespace?: string, sender?: Sender): Promise<DeployedWorkflow>;
  /** `sender` is for the cancel of an execution that it replaces. */
  start(request: StartRequest, sender?: Sender): Promise<ExecutionSummary>;
  /** Returns the id of an execution that exists if and only if the transaction commits, or of the one that stands in for it. */
  startInTransaction(request: StartRequest, transaction: Transaction): Promise<string>;
  signalInTransaction(request: SignalRequest | KeySignalRequest, transaction: Transaction): Promise<void>;
  /** Null lifts a limit; one that is left out stays as it is. */
  setLimits(limits: Partial<Limits>, sender?: Sender): Promise<Limits>;
  /** Tells all engines on the database which API keys this one accepts, for as long as it runs. */
  shareKeys(keys: SharedKeys): Promise<void>;
  /** Records a command that changes nothing in the database, such as making a token. */
  recordCommand(record: Omit<CommandRecord, "at">): Promise<void>;
}

/**
 * Streams read from the database as they are pulled, so a slow reader buffers nothing and holds up nothing.
 * `signal` ends one quietly, even in the middle of a `next()`. Closing the engine fails it with `UNAVAILABLE`.
 */
export interface Subscriptions {
  /** The execution now and after each change to it or its nodes, until it ends. */
  watchExecution(
    id: string,
    signal?: AbortSignal,
    options?: TreeOptions,
  ): AsyncGenerator<ExecutionSummary, void>;
  events(
    executionId: string,
    after?: string,
    signal?: AbortSignal,
    options?: TreeOptions,
  ): AsyncGenerator<ExecutionEvent, void>;
  /** Executions as they start, change status, move, or are held or released, from the first `next()` on. */
  watchExecutions(query: ExecutionQuery, signal?: AbortSignal): AsyncGenerator<ExecutionSummary, void>;
  /** The same with cursors, from which it can go on. */
  watchExecutionChanges(
    query: ExecutionQuery,
    after?: string,
    signal?: AbortSignal,
  ): AsyncGenerator<ExecutionChange, void>;
  /** The first page of open waits, now and after each change. */
  watchApprovals(
    query: WaitQuery,
    first?: number,
    signal?: AbortSignal,
  ): AsyncGenerator<Page<WaitSummary>, void>;
  /** The execution once it has ended, or as it is when `signal` fires. A success may bring its first result. */
  awaitEnd(id: string, signal?: AbortSignal, withResults?: boolean): Promise<ExecutionReport>;
}

/** Everything that an engine does, by id and untyped. The GraphQL API and the typed handles are built on it. */
export interface Operations extends Queries, Commands, Subscriptions {
  /** Calls `listener` whenever the set of current workflows changes. Returns a function that unsubscribes. */
  onWorkflowsChange(listener: () => void): () => void;
  /** Has each large read for a caller wait for `awaitRoom`, which must not reject, until the returned function is called. */
  paceLargeReads(awaitRoom: () => Promise<void>): () => void;
}
