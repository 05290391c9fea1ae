import type { BulkCommand } from "../../sdk/model/bulk.js";
import { MillraceError } from "../../sdk/model/errors.js";
import { DriverFailure } from "../store/user-transaction.js";
import { setLimits } from "./admission/set-limits.js";
import { commandRecorder } from "./base/command-rows.js";
import { engineClosed, forCaller } from "./base/errors.js";
import { beginBulk } from "./bulk/begin-bulk.js";
import { findBulk, pageOfBulks, pageOfRefusals, stopBulkOperation } from "./bulk/operations.js";
import { cancel } from "./cancellation/cancel.js";
import { removeWorkflow } from "./cancellation/remove-workflow.js";
import { deploy, validate } from "./catalog/deploy.js";
import { findWorkflow, listWorkflows } from "./catalog/workflows.js";
import { redoFailed, restart, resume, retryNode } from "./forks/commands.js";
import { executionByKey, signalByKey } from "./keys/by-key.js";
import { signalInTransaction } from "./keys/sent-signals.js";
import { checkDeploy } from "./moves/check-deploy.js";
import { upgrade } from "./moves/upgrade.js";
import type { Operations, SharedKeys } from "./operations.js";
import type { Parts } from "./parts.js";
import { pause, pauseWorkflow, unpause, unpauseWorkflow } from "./pauses/commands.js";
import { signal } from "./signals/send.js";
import { load } from "./start-stop.js";
import { start } from "./starts/start.js";
import { startInTransaction } from "./starts/transaction-start.js";
import { undo } from "./undo/undo-command.js";
import { pageOfAttempts } from "./views/attempts.js";
import { blockedBy } from "./views/blocked-by.js";
import { pageOfCommands } from "./views/commands.js";
import { followEvents, pageOfEvents } from "./views/events.js";
import {
  findExecution,
  firstIdOf,
  inputOf,
  numberOfExecutions,
  pageOfExecutions,
  tokenSubjectOf,
} from "./views/executions.js";
import { watchApprovals, watchExecutionChanges, watchExecutions } from "./views/feeds.js";
import { nodesOfExecution } from "./views/nodes.js";
import { countOutput, pageOfOutput } from "./views/output.js";
import { activityOf, failureGroups, nextTicks, sharedLimits } from "./views/statistics.js";
import { followTreeEvents, pageOfTreeEvents } from "./views/tree-events.js";
import { pageOfUndos } from "./views/undos.js";
import { countApprovals, heldMessage, pageOfApprovals, waitOutcome, waitsOf } from "./views/waits.js";
import { awaitEnd, watchExecution } from "./views/watching.js";

/** Binds each operation to the engine. Whatever goes wrong in one reaches its caller by way of `forCaller`. */
export function createOperations(parts: Parts): Operations {
  const refusalFor = (error: unknown): unknown =>
    error instanceof DriverFailure
      ? error.cause
      : parts.isClosed && !(error instanceof MillraceError)
        ? engineClosed()
        : forCaller(error);

  function call<Parameters extends unknown[], Result>(
    operation: (parts: Parts, ...parameters: Parameters) => Result | Promise<Result>,
  ): (...parameters: Parameters) => Promise<Result> {
    return async (...parameters) => {
      if (parts.isClosed) throw engineClosed();
      try {
        return await operation(parts, ...parameters);
      } catch (error) {
        throw refusalFor(error);
      }
    };
  }

  function stream<Parameters extends unknown[], Item>(
    operation: (parts: Parts, ...parameters: Parameters) => AsyncGenerator<Item, void>,
  ): (...parameters: Parameters) => AsyncGenerator<Item, void> {
    return async function* (...parameters) {
      if (parts.isClosed) throw engineClosed();
      try {
        yield* operation(parts, ...parameters);
      } catch (error) {
        throw refusalFor(error);
      }
    };
  }

  const bulk = <Command extends BulkCommand>(command: Command): Operations[Command] =>
    call((_, ...rest: Parameters<Operations["retryAll"]>) => beginBulk(parts, command, ...rest));
  const recordCommand = commandRecorder(parts);
  return {
    workflows: call(listWorkflows),
    workflow: call(findWorkflow),
    validate: call(validate),
    checkDeploy: call(checkDeploy),
    countHeld: call(async () => {
      await parts.catalog.catchUp();
      await parts.holds.job.request();
      return numberOfExecutions(parts, { held: true });
    }),
    execution: call(findExecution),
    executionByKey: call(executionByKey),
    undos: call(pageOfUndos),
    executions: call(pageOfExecutions),
    countExecutions: call(numberOfExecutions),
    failures: call(failureGroups),
    activity: call(activityOf),
    nextTicks: call(nextTicks),
    sharedLimits: call(sharedLimits),
    bulkOperation: call(findBulk),
    bulkOperations: call(pageOfBulks),
    bulkRefusals: call(pageOfRefusals),
    attempts: call(pageOfAttempts),
    waitOutcome: call(waitOutcome),
    input: call(inputOf),
    tokenSubject: call(tokenSubjectOf),
    firstId: call(firstIdOf),
    nodes: call(nodesOfExecution),
    output: call(pageOfOutput),
    countOutput: call(countOutput),
    history: call((_, query, page) =>
      (query.descendants ? pageOfTreeEvents : pageOfEvents)(parts, query, page),
    ),
    waits: call(waitsOf),
    approvals: call(pageOfApprovals),
    countApprovals: call(countApprovals),
    heldMessage: call(heldMessage),
    blockedBy: call(blockedBy),
    limits: call(() => parts.catalog.limits),
    sharedKeys: call(async () => (await parts.reads.servers()).map(({ keys }) => keys ?? {})),
    commands: call(pageOfCommands),

    deploy: call(deploy),
    load: call(load),
    removeWorkflow: call(removeWorkflow),
    start: call(start),
    startInTransaction: call(startInTransaction),
    restart: call(restart),
    retryNode: call(retryNode),
    resume: call(resume),
    upgrade: call(upgrade),
    signal: call(signal),
    signalByKey: call(signalByKey),
    signalInTransaction: call(signalInTransaction),
    cancel: call(cancel),
    undo: call(undo),
    redoFailed: call(redoFailed),
    pause: call(pause),
    unpause: call(unpause),
    pauseWorkflow: call(pauseWorkflow),
    unpauseWorkflow: call(unpauseWorkflow),
    retryAll: bulk("retryAll"),
    resumeAll: bulk("resumeAll"),
    cancelAll: bulk("cancelAll"),
    upgradeAll: bulk("upgradeAll"),
    erase: bulk("erase"),
    stopBulkOperation: call(stopBulkOperation),
    setLimits: call(setLimits),
    shareKeys: call((_, keys: SharedKeys) => parts.lease.shareKeys(keys)),
    recordCommand: call((_, record) => recordCommand(record)),

    watchExecution: stream(watchExecution),
    events: stream((_, id, after, signal, options) =>
      (options?.descendants ? followTreeEvents : followEvents)(parts, id, after, signal),
    ),
    watchExecutions: stream(watchExecutions),
    watchExecutionChanges: stream(watchExecutionChanges),
    watchApprovals: stream(watchApprovals),
    awaitEnd: call(awaitEnd),

    onWorkflowsChange(listener: () => void): () => void {
      return parts.catalog.subscribe(() => void listener());
    },
    paceLargeReads(awaitRoom: () => Promise<void>): () => void {
      const { conditions } = parts.reads.forCallers;
      conditions.add(awaitRoom);
      return () => conditions.delete(awaitRoom);
    },
  };
}
