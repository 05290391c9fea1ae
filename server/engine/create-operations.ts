import { MillraceError } from "../../sdk/model/errors.js";
import { deploy, load, setLimits, validate } from "./catalog/deploy.js";
import { commandRecord } from "./command-record.js";
import { cancel } from "./control/cancel.js";
import { restart, resume, retryNode } from "./control/forks.js";
import { signal } from "./control/signals.js";
import { start } from "./control/starts.js";
import type { Core } from "./core.js";
import type { Operations, SharedKeys } from "./operations.js";
import { engineClosed, forCaller, requireExecution } from "./refusals.js";
import { blockedBy } from "./views/blocked-by.js";
import { followEvents, pageOfEvents } from "./views/events.js";
import { findExecution, inputOf, numberOfExecutions, pageOfExecutions } from "./views/executions.js";
import { watchApprovals, watchExecutions } from "./views/feeds.js";
import { readNodeRuns } from "./views/node-runs.js";
import { countOutput, pageOfOutput } from "./views/output.js";
import { countApprovals, heldMessage, pageOfApprovals, waitsOf } from "./views/waits.js";
import { awaitEnd, watchExecution } from "./views/watching.js";
import { findWorkflow, listWorkflows } from "./views/workflows.js";

/** Binds each operation to the engine. Whatever goes wrong in one reaches its caller by way of `forCaller`. */
export function createOperations(core: Core): Operations {
  const refusalFor = (error: unknown): unknown =>
    core.isClosed && !(error instanceof MillraceError) ? engineClosed() : forCaller(error);

  function call<Parameters extends unknown[], Result>(
    operation: (core: Core, ...parameters: Parameters) => Result | Promise<Result>,
  ): (...parameters: Parameters) => Promise<Result> {
    return async (...parameters) => {
      if (core.isClosed) throw engineClosed();
      try {
        return await operation(core, ...parameters);
      } catch (error) {
        throw refusalFor(error);
      }
    };
  }

  function stream<Parameters extends unknown[], Item>(
    operation: (core: Core, ...parameters: Parameters) => AsyncGenerator<Item, void>,
  ): (...parameters: Parameters) => AsyncGenerator<Item, void> {
    return async function* (...parameters) {
      if (core.isClosed) throw engineClosed();
      try {
        yield* operation(core, ...parameters);
      } catch (error) {
        throw refusalFor(error);
      }
    };
  }

  const record = commandRecord(core);
  return {
    workflows: call(listWorkflows),
    workflow: call(findWorkflow),
    validate: call(validate),
    execution: call(findExecution),
    executions: call(pageOfExecutions),
    countExecutions: call(numberOfExecutions),
    input: call(inputOf),
    tokenSubject: call(async (_, id: string) => (await core.reads.detail(id))?.tokenSubject ?? null),
    nodes: call(async (_, id: string) => (await readNodeRuns(core, await requireExecution(core, id))).runs),
    output: call(pageOfOutput),
    countOutput: call(countOutput),
    history: call(pageOfEvents),
    waits: call(waitsOf),
    approvals: call(pageOfApprovals),
    countApprovals: call(countApprovals),
    heldMessage: call(heldMessage),
    blockedBy: call(blockedBy),
    limits: call(() => core.catalog.limits),
    sharedKeys: call(async () => (await core.reads.servers()).map(({ keys }) => keys ?? {})),
    commands: call((_, ...parameters) => record.commands(...parameters)),

    deploy: call(deploy),
    load: call(load),
    start: call(start),
    restart: call(restart),
    retryNode: call(retryNode),
    resume: call(resume),
    signal: call(signal),
    cancel: call(cancel),
    setLimits: call(setLimits),
    shareKeys: call((_, keys: SharedKeys) => core.upkeep.membership.shareKeys(keys)),
    recordCommand: call((_, ...parameters) => record.recordCommand(...parameters)),

    watchExecution: stream(watchExecution),
    events: stream(followEvents),
    watchExecutions: stream(watchExecutions),
    watchApprovals: stream(watchApprovals),
    awaitEnd: call(awaitEnd),

    onWorkflowsChange(listener: () => void): () => void {
      core.catalog.listeners.add(listener);
      return () => core.catalog.listeners.delete(listener);
    },
  };
}
