import { cancelChild, followChild, prepareChild } from "../control/children.js";
import { expireWait } from "../control/signals.js";
import type { Core } from "../core.js";
import type { RunHost } from "../run/host.js";
import type { Worker } from "./worker.js";

export function createRunHost(core: Core, worker: Worker): RunHost {
  return {
    clock: core.clock,
    settings: core.settings,
    telemetry: core.telemetry,
    schedule: (run) => worker.schedule(run),
    commit: (run) => worker.commit(run),
    readJournal: core.reads.journal,
    readInbox: (id, after) => core.reads.inbox({ id, after }),
    prepareChild: (parent, child) => prepareChild(core, parent, child),
    followChild: (question) => followChild(core, question),
    cancelChild: (childId) => cancelChild(core, childId),
    expireWait: (executionId, node, waitId) => expireWait(core, executionId, node, waitId),
  };
}
