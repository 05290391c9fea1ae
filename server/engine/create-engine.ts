import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import type { Workflow, WorkflowTypes } from "../../sdk/format/workflow.js";
import type { StartParameters } from "../../sdk/model/handle.js";
import { createHandle, type ExecutionHandle } from "../../sdk/model/handle.js";
import type { Logger } from "../nodes/behaviour.js";
import { readSettings } from "../store/definitions.js";
import { countByStatus } from "../store/executions.js";
import type { Core } from "./core.js";
import { createOperations } from "./create-operations.js";
import { asWorkflow, startCore, stopCore } from "./lifecycle.js";
import type { Operations } from "./operations.js";
import type { EngineOptions } from "./options.js";
import { forCaller } from "./refusals.js";

const HEALTH_TIMEOUT_MS = 2000;

export interface Engine {
  /** Every operation, by id and untyped. */
  readonly operations: Operations;
  readonly logger: Logger;
  /** What it found when it started. */
  readonly startup: { readonly database: string; readonly awaitingResume: number };
  /** Resolves once the execution is on disk. */
  start<Types extends WorkflowTypes>(
    workflow: Workflow<Types> | WorkflowDefinition,
    ...rest: StartParameters<NoInfer<Types["input"]>>
  ): Promise<ExecutionHandle<Types>>;
  /** The handle of an existing execution. */
  get<Types extends WorkflowTypes>(
    workflow: Workflow<Types> | WorkflowDefinition,
    executionId: string,
  ): ExecutionHandle<Types>;
  /** A random key that is stored in the database, and so is the same on every server. */
  secret(): Promise<Uint8Array>;
  /** Whether the database answers and takes commits. */
  health(): Promise<boolean>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Lets attempts finish, hands executions back and closes the database. */
  close(): Promise<void>;
}

/** @internal Its parameter would draw the store, and Drizzle's types, into users' type checks. */
export async function engineOn(core: Core): Promise<Engine> {
  const { db, connection, telemetry, worker } = core;
  const operations = createOperations(core);
  const [settings, [aborted]] = await Promise.all([readSettings(db), countByStatus(db, ["ABORTED"])]).catch(
    async (error: unknown) => {
      await stopCore(core, core.settings.graceMs);
      throw forCaller(error);
    },
  );
  const secret = Buffer.from(settings.secret, "base64");
  let closing: Promise<void> | undefined;
  return {
    operations,
    logger: telemetry.logger,
    startup: { database: connection.description, awaitingResume: aborted?.open ?? 0 },
    async start(workflow, ...[input, options]) {
      const { id: workflowId, namespace } = asWorkflow(workflow);
      const { id } = await operations.start({ ...options, workflowId, namespace, input });
      return createHandle(operations, id);
    },
    get: (_, executionId) => createHandle(operations, executionId),
    secret: async () => secret,
    health: () =>
      new Promise((resolve) => {
        const timer = setTimeout(resolve, HEALTH_TIMEOUT_MS, false);
        readSettings(db)
          .then(
            () => !core.isClosed && worker.canCommit,
            () => false,
          )
          .then(resolve)
          .finally(() => clearTimeout(timer));
      }),
    metrics: () => telemetry.metrics(db, worker.size),
    close() {
      closing ??= stopCore(core, core.settings.graceMs);
      return closing;
    },
  };
}

/** Opens the database and runs workflows in this process until `close()`. */
export async function createEngine(options: EngineOptions = {}): Promise<Engine> {
  return engineOn(await startCore(options));
}
