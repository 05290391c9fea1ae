import { LRUCache } from "lru-cache";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { LogLine } from "../../../sdk/model/attempts.js";
import type { MoveFields } from "../../../sdk/model/events.js";
import type { StoredFailure } from "../../../sdk/model/failure.js";
import type { ExecutionStatus } from "../../../sdk/model/lifecycle.js";
import { LIVE_STATUSES } from "../../../sdk/model/lifecycle.js";
import type { Logger } from "../../nodes/behaviour.js";
import { withoutMessages } from "../../nodes/failure.js";
import type { Database } from "../../store/database.js";
import { describeDatabaseError, isOutage, withoutParameters } from "../../store/database-error.js";
import { countUnfinished } from "../../store/executions.js";
import { countRequests } from "../../store/permits.js";
import { countExecutions } from "../../store/search.js";
import { AttemptTrace, type TracedExecution } from "./attempt-trace.js";
import type { ExecutionName } from "./trace-context.js";

const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600];
// Background work that fails is tried again several times a second, so each cause is logged only this often.
const REPEAT_LOG_INTERVAL_MS = 10_000;
const REMEMBERED_CAUSES = 100;

const fieldsOf = ({ id, namespace, workflowId }: ExecutionName): object => ({
  executionId: id,
  namespace,
  workflowId,
});

const labelsOf = ({ namespace, workflowId }: ExecutionName): Record<"namespace" | "workflow", string> => ({
  namespace,
  workflow: workflowId,
});

const failureFields = ({ nodeId, name, message, code, causes }: StoredFailure): object => ({
  nodeId,
  error: `${name}: ${message}`,
  ...(code !== undefined && { code }),
  ...(causes && { causes: withoutMessages(causes) }),
});

/** All that the engine tells operators: logs, Prometheus metrics and OpenTelemetry spans. Never a payload. */
export class Telemetry {
  readonly logger: Logger;
  readonly #registry = new Registry();
  readonly #own = { registers: [this.#registry] };
  readonly #executions = new Gauge({
    ...this.#own,
    name: "millrace_executions",
    help: "Executions that have not ended, on all servers.",
    labelNames: ["status"],
  });
  readonly #awaitingResume = new Gauge({
    ...this.#own,
    name: "millrace_executions_awaiting_resume",
    help: "Executions that were aborted and not resumed.",
  });
  readonly #held = new Gauge({
    ...this.#own,
    name: "millrace_executions_held",
    help: "Executions that no live worker has the graph of, and that cannot move to another.",
  });
  readonly #moved = new Counter({
    ...this.#own,
    name: "millrace_executions_moved_total",
    help: "Executions that this server moved to another graph.",
    labelNames: ["workflow"],
  });
  readonly #queueDepth = new Gauge({
    ...this.#own,
    name: "millrace_queue_depth",
    help: "Executions that are queued.",
  });
  readonly #awaitingPermit = new Gauge({
    ...this.#own,
    name: "millrace_limit_queue_depth",
    help: "Messages in the queues of a shared limit, on all servers.",
    labelNames: ["limit"],
  });
  readonly #inMemory = new Gauge({
    ...this.#own,
    name: "millrace_executions_in_memory",
    help: "Executions that this server holds.",
  });
  readonly #ended = new Counter({
    ...this.#own,
    name: "millrace_executions_ended_total",
    help: "Executions that this server ended.",
    labelNames: ["namespace", "workflow", "status"],
  });
  readonly #failedAttempts = new Counter({
    ...this.#own,
    name: "millrace_attempts_failed_total",
    help: "Attempts that failed on this server.",
    labelNames: ["namespace", "workflow", "node"],
  });
  readonly #expiredSignals = new Counter({
    ...this.#own,
    name: "millrace_signals_expired_total",
    help: "Signals that were acknowledged and then expired or were left unused.",
    labelNames: ["workflow", "signal"],
  });
  readonly #refusedSignals = new Counter({
    ...this.#own,
    name: "millrace_signals_refused_total",
    help: "Signals that were sent in a transaction and then refused.",
    labelNames: ["code"],
  });
  readonly #failedUndos = new Counter({
    ...this.#own,
    name: "millrace_undos_failed_total",
    help: "Undos that failed their last attempt.",
    labelNames: ["namespace", "workflow", "node"],
  });
  readonly #failedOnEnds = new Counter({
    ...this.#own,
    name: "millrace_on_end_failed_total",
    help: "Calls of onEnd that failed their last attempt.",
    labelNames: ["namespace", "workflow"],
  });
  readonly #nodeSeconds = new Histogram({
    ...this.#own,
    name: "millrace_node_duration_seconds",
    help: "How long attempts with side effects took.",
    labelNames: ["workflow", "node"],
    buckets: SECONDS,
  });
  readonly #commitSeconds = new Histogram({
    ...this.#own,
    name: "millrace_commit_duration_seconds",
    help: "How long group commits took.",
    buckets: SECONDS,
  });
  readonly #commitBytes = new Histogram({
    ...this.#own,
    name: "millrace_commit_size_bytes",
    help: "How much group commits wrote.",
    buckets: [1e3, 1e4, 1e5, 1e6, 1e7, 1e8],
  });
  readonly #checkpointErrors = new Counter({
    ...this.#own,
    name: "millrace_checkpoint_errors_total",
    help: "Group commits that failed and were tried again.",
  });
  readonly #logged = new LRUCache<string, true>({ max: REMEMBERED_CAUSES, ttl: REPEAT_LOG_INTERVAL_MS });

  constructor(logger: Logger) {
    this.logger = logger;
  }

  /** In Prometheus's text format. During an outage the gauges keep their last values. */
  async metrics(db: Database, inMemory: number): Promise<string> {
    this.#inMemory.set(inMemory);
    try {
      const counts = await countUnfinished(db, [...LIVE_STATUSES, "ABORTED"]);
      const open = (status: ExecutionStatus): number => counts.get(status) ?? 0;
      for (const status of LIVE_STATUSES) this.#executions.set({ status }, open(status));
      this.#queueDepth.set(open("QUEUED"));
      this.#awaitingResume.set(open("ABORTED"));
      this.#held.set(await countExecutions(db, { held: true }));
      const queues = await countRequests(db);
      for (const { labels } of (await this.#awaitingPermit.get()).values) this.#awaitingPermit.set(labels, 0);
      for (const { name, count } of queues) this.#awaitingPermit.set({ limit: name }, count);
    } catch (error) {
      this.backgroundError(error);
    }
    return this.#registry.metrics();
  }

  beginAttempt(execution: TracedExecution, nodeId: string): AttemptTrace {
    return new AttemptTrace(this.#nodeSeconds, execution, nodeId);
  }

  attemptFailed(execution: ExecutionName, failure: StoredFailure, attempt: number): void {
    this.#failedAttempts.inc({ ...labelsOf(execution), node: String(failure.nodeId) });
    this.logger.info({ ...fieldsOf(execution), ...failureFields(failure), attempt }, "An attempt failed");
  }

  /** A signal was acknowledged, and no wait will take it. */
  signalExpired(execution: ExecutionName, nodeId: string, signal: string): void {
    this.#expiredSignals.inc({ workflow: execution.workflowId, signal });
    this.logger.warn(
      { ...fieldsOf(execution), nodeId, signal },
      "A signal was dropped before a wait took it: it expired, its schema refused it, an upgrade left its wait behind, or its node or execution ended",
    );
  }

  keptSignalExpired({ namespace, workflowId }: Omit<ExecutionName, "id">, signal: string): void {
    this.#expiredSignals.inc({ workflow: workflowId, signal });
    this.logger.warn(
      { namespace, workflowId, signal },
      "A signal that was kept for a key was dropped: no execution with that key, and a wait for it, started in time",
    );
  }

  /** A signal that had been accepted without a receipt was refused. */
  signalRefused(executionId: string | null, signal: string, code: string, reason: string): void {
    this.#refusedSignals.inc({ code });
    this.logger.warn(
      { executionId, signal, code },
      `A signal that was sent earlier has been refused: ${reason}`,
    );
  }

  undoFailed(execution: ExecutionName, failure: StoredFailure): void {
    this.#failedUndos.inc({ ...labelsOf(execution), node: String(failure.nodeId) });
    this.logger.error(
      { ...fieldsOf(execution), ...failureFields(failure) },
      "An undo failed its last attempt",
    );
  }

  onEndFailed(execution: ExecutionName, failure: StoredFailure): void {
    this.#failedOnEnds.inc(labelsOf(execution));
    this.logger.error({ ...fieldsOf(execution), ...failureFields(failure) }, "onEnd failed its last attempt");
  }

  /** `what` begins the sentence: "An undo". */
  endingHeld(execution: ExecutionName, what: string): void {
    this.logger.warn(fieldsOf(execution), `${what} is held until a worker loads its code`);
  }

  moved(execution: ExecutionName, move: MoveFields): void {
    this.#moved.inc({ workflow: execution.workflowId });
    this.logger.debug({ ...fieldsOf(execution), ...move }, "An execution moved to another graph");
  }

  /** `count` executions are now held for one reason, and this is one of them. */
  held(execution: ExecutionName, count: number, reason: string): void {
    const subject = count === 1 ? "An execution is" : `${count} executions are`;
    this.logger.warn({ ...fieldsOf(execution), count }, `${subject} held. ${reason}`);
  }

  runEnded(execution: ExecutionName, status: ExecutionStatus, error: StoredFailure | undefined): void {
    this.#ended.inc({ namespace: execution.namespace, workflow: execution.workflowId, status });
    if (!error) this.logger.debug(Object.assign(fieldsOf(execution), { status }), "An execution ended");
    else this.logger.info({ ...fieldsOf(execution), status, ...failureFields(error) }, "An execution failed");
  }

  /** A call of `ctx.log`. */
  stepLogged(
    execution: ExecutionName,
    attempt: { nodeId: string; messageId: string; attempt: number },
    { level, message, fields }: LogLine,
  ): void {
    this.logger[level]({ ...fields, ...fieldsOf(execution), ...attempt }, message);
  }

  committed(seconds: number, bytes: number): void {
    this.#commitSeconds.observe(seconds);
    this.#commitBytes.observe(bytes);
  }

  commitFailed(error: unknown): void {
    this.#checkpointErrors.inc();
    this.backgroundError(error);
  }

  /** Whether this cause is due to be logged. */
  #isNew(cause: string): boolean {
    if (this.#logged.has(cause)) return false;
    this.#logged.set(cause, true);
    return true;
  }

  leaseNotRenewed(error: unknown): void {
    const message = `The thread that renews this server's lease failed: ${describeDatabaseError(error)}`;
    if (this.#isNew(message)) this.logger.warn({}, message);
  }

  backgroundError(error: unknown): void {
    if (!this.#isNew(describeDatabaseError(error))) return;
    if (!isOutage(error))
      this.logger.error(
        { err: withoutParameters(error) },
        "The engine's own work failed and will be tried again",
      );
    else
      this.logger.warn(
        {},
        `The database is unavailable, so executions hold: ${describeDatabaseError(error)}`,
      );
  }

  unreadable(executionId: string, error: unknown): void {
    this.logger.error(
      { executionId, err: withoutParameters(error) },
      "An execution cannot be read, and fails",
    );
  }

  progressSkipped(execution: ExecutionName, nodeId: string, skipped: number): void {
    this.logger.warn(
      { ...fieldsOf(execution), nodeId, skipped },
      "A step reported progress faster than it could be stored, so some reports were skipped",
    );
  }

  /** Logs the fault, and returns what callers may be told of it. */
  internalError(execution: ExecutionName, error: unknown): StoredFailure {
    this.logger.error(
      { ...fieldsOf(execution), err: withoutParameters(error) },
      "The engine could not go on with an execution",
    );
    const message = "The engine could not go on with this execution. The server's log has the cause.";
    return { name: "InternalError", message, nodeId: null, stack: null };
  }
}
