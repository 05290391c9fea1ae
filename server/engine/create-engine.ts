import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import type { Workflow, WorkflowTypes } from "../../sdk/format/workflow.js";
import { awaitBulkOperation, type Bulk } from "../../sdk/model/bulk.js";
import { checkOptions, START_OPTIONS } from "../../sdk/model/checked-options.js";
import type { StartParameters } from "../../sdk/model/handle.js";
import { createHandle, type ExecutionHandle } from "../../sdk/model/handle.js";
import { KeyHandle } from "../../sdk/model/key-handle.js";
import type { InTransaction } from "../../sdk/model/transaction.js";
import type { Logger } from "../nodes/behaviour.js";
import { readSettings } from "../store/definitions.js";
import { countUnfinished } from "../store/executions.js";
import { forCaller } from "./base/errors.js";
import { createOperations } from "./create-operations.js";
import type { Operations } from "./operations.js";
import type { EngineOptions } from "./options.js";
import type { Parts } from "./parts.js";
import { asWorkflow, startParts, stopParts } from "./start-stop.js";

const HEALTH_TIMEOUT_MS = 2000;

export interface Engine extends Bulk {
  /** Every operation, by id and untyped. */
  readonly operations: Operations;
  readonly logger: Logger;
  /** What it found when it started. */
  readonly startup: { readonly database: string; readonly awaitingResume: number };
  /** Resolves once the execution is on disk or, with a `transaction`, once it is written in that. */
  start<Types extends WorkflowTypes>(
    workflow: Workflow<Types> | WorkflowDefinition,
    ...rest: StartParameters<NoInfer<Types["input"]>, InTransaction>
  ): Promise<ExecutionHandle<Types>>;
  /** The handle of an existing execution. */
  get<Types extends WorkflowTypes>(
    workflow: Workflow<Types> | WorkflowDefinition,
    executionId: string,
  ): ExecutionHandle<Types>;
  /** The handle of the latest execution with this key. */
  byKey<Types extends WorkflowTypes>(
    workflow: Workflow<Types> | WorkflowDefinition,
    key: string | number,
  ): KeyHandle<Types>;
  /** Pauses all of a workflow's executions, with their descendants, and those that start later. */
  pause(workflow: Workflow | WorkflowDefinition): Promise<void>;
  unpause(workflow: Workflow | WorkflowDefinition): Promise<void>;
  /** A random key that is stored in the database, and so is the same on every server. */
  secret(): Promise<Uint8Array>;
  /** The time in milliseconds since 1970. If this machine's clock is wrong, it is the database's. */
  realTime(): number;
  /** Whether the database answers and takes commits. */
  health(): Promise<boolean>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Lets attempts finish, hands executions back and closes the database. */
  close(): Promise<void>;
}

/** @internal Its parameter would draw the store, and Drizzle's types, into users' type checks. */
export async function engineOn(parts: Parts): Promise<Engine> {
  const { db, connection, telemetry, worker } = parts;
  const operations = createOperations(parts);
  const [settings, counts] = await Promise.all([readSettings(db), countUnfinished(db, ["ABORTED"])]).catch(
    async (error: unknown) => {
      await stopParts(parts, parts.settings.graceMs);
      throw forCaller(error);
    },
  );
  const secret = Buffer.from(settings.secret, "base64");
  const { retryAll, resumeAll, cancelAll, upgradeAll, erase } = operations;
  const { bulkOperation, bulkOperations, bulkRefusals, stopBulkOperation } = operations;
  let closing: Promise<void> | undefined;
  return {
    operations,
    logger: telemetry.logger,
    startup: { database: connection.description, awaitingResume: counts.get("ABORTED") ?? 0 },
    async start(workflow, ...[input, options]) {
      checkOptions("start", options, START_OPTIONS);
      const { id: workflowId, namespace } = asWorkflow(workflow);
      const request = { ...options, workflowId, namespace, input };
      const id =
        options?.transaction === undefined
          ? (await operations.start(request)).id
          : await operations.startInTransaction(request, options.transaction);
      return createHandle(operations, id);
    },
    get: (_, executionId) => createHandle(operations, executionId),
    byKey(workflow, key) {
      const { id: workflowId, namespace } = asWorkflow(workflow);
      return new KeyHandle(operations, { workflowId, namespace }, key);
    },
    async pause(workflow) {
      const { id, namespace } = asWorkflow(workflow);
      await operations.pauseWorkflow(id, namespace);
    },
    async unpause(workflow) {
      const { id, namespace } = asWorkflow(workflow);
      await operations.unpauseWorkflow(id, namespace);
    },
    ...{ retryAll, resumeAll, cancelAll, upgradeAll, erase },
    ...{ bulkOperation, bulkOperations, bulkRefusals, stopBulkOperation },
    awaitBulkOperation: (id, options) => awaitBulkOperation(operations, id, options),
    secret: async () => secret,
    realTime: parts.realTime,
    health: () =>
      new Promise((resolve) => {
        const timer = setTimeout(resolve, HEALTH_TIMEOUT_MS, false);
        readSettings(db)
          .then(
            () => !parts.isClosed && worker.canCommit,
            () => false,
          )
          .then(resolve)
          .finally(() => clearTimeout(timer));
      }),
    metrics: () => telemetry.metrics(db, worker.size),
    close() {
      closing ??= stopParts(parts, parts.settings.graceMs);
      return closing;
    },
  };
}

/** Opens the database and runs workflows in this process until `close()`. */
export async function createEngine(options: EngineOptions = {}): Promise<Engine> {
  return engineOn(await startParts(options));
}
