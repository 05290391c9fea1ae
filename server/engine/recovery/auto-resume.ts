import { awaitsResume } from "../../../sdk/model/lifecycle.js";
import { FIRST_ID } from "../../store/database.js";
import type { ExecutionRow } from "../../store/executions.js";
import { listAwaitingResume } from "../../store/forks.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import type { Services } from "../base/services.js";
import { createForks, type ForkDeps } from "../forks/create-forks.js";
import { MAX_CRASHES } from "../worker/crash-loop-guard.js";

const BATCH = 250;
// Well beyond the time that recovery takes to get from aborting an execution to resuming it.
const RESUME_WINDOW_MS = 10_000;

type Deps = ForkDeps & Pick<Services, "telemetry">;

/** Resumes aborted executions where the server or the workflow has `autoResume`. */
export class AutoResume {
  readonly job: BackgroundJob;
  /** Whether another server resumes whatever is aborted. */
  peerResumesAll = false;
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#resumeAborted());
  }

  /** Whether those who await this execution should wait for its successor. */
  isExpectedFor(execution: ExecutionRow): boolean {
    if (!awaitsResume(execution) || execution.crashCount >= MAX_CRASHES) return false;
    const isRecent = this.#deps.clock.now() - (execution.endedAt ?? 0) < RESUME_WINDOW_MS;
    return isRecent && (this.peerResumesAll || this.#definitionIds.includes(execution.definitionId));
  }

  get #definitionIds(): number[] {
    const { catalog, settings } = this.#deps;
    const namespaces = catalog.ownNamespaces();
    return [...catalog.stored.versions.values()]
      .filter((version) => (settings.autoResume || version.autoResume) && namespaces.has(version.namespace))
      .map(({ id }) => id);
  }

  /** Oldest first, each on its own version. */
  async #resumeAborted(): Promise<void> {
    const { db, telemetry } = this.#deps;
    const definitionIds = this.#definitionIds;
    let after = FIRST_ID;
    while (definitionIds.length > 0) {
      const aborted = await listAwaitingResume(db, {
        definitionIds,
        maxCrashes: MAX_CRASHES,
        after,
        limit: BATCH,
      });
      if (aborted.length === 0) return;
      const requests = aborted.map((origin) => ({
        origin,
        fork: { kind: "resume" as const },
        isAutomatic: true,
      }));
      for (const [index, refusal] of (await createForks(this.#deps, requests)).entries()) {
        // Another server may well have got there first.
        if (!refusal || refusal.code === "ALREADY_RESUMED") continue;
        telemetry.logger.warn({ executionId: aborted[index]?.id }, `Not resumed: ${refusal.message}`);
      }
      after = aborted.at(-1)?.id ?? after;
    }
  }
}
