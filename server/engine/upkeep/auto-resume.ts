import type { ExecutionRow } from "../../store/executions.js";
import { listAborted } from "../../store/forks.js";
import { forkAll, MAX_STALLS } from "../control/forks.js";
import type { Core } from "../core.js";
import { NO_ID } from "../reads.js";

const BATCH = 250;
// Well beyond the time that recovery takes to get from aborting an execution to resuming it.
const RESUME_WINDOW_MS = 10_000;

function resumedDefinitions({ catalog, settings }: Core): number[] {
  return catalog.listings
    .filter((listing) => settings.autoResume || listing.autoResume)
    .map((listing) => listing.id);
}

/** Whether those who await this execution should hold on for its successor. */
export function isAboutToResume(core: Core, execution: ExecutionRow): boolean {
  if (execution.status !== "ABORTED" || execution.continuedAs !== null || execution.stalls >= MAX_STALLS)
    return false;
  const isRecent = core.clock.now() - (execution.endedAt ?? 0) < RESUME_WINDOW_MS;
  return (
    isRecent && (core.upkeep.peerAutoResumes || resumedDefinitions(core).includes(execution.definitionId))
  );
}

/** Resumes aborted executions, oldest first, each on the version that it started with. */
export async function resumeAborted(core: Core): Promise<void> {
  const definitionIds = resumedDefinitions(core);
  let after = NO_ID;
  while (definitionIds.length > 0) {
    const aborted = await listAborted(core.db, { definitionIds, maxStalls: MAX_STALLS, after, limit: BATCH });
    if (aborted.length === 0) return;
    const orders = aborted.map((origin) => ({
      origin,
      fork: { kind: "resume" as const },
      isAutomatic: true,
    }));
    for (const [index, outcome] of (await forkAll(core, orders)).entries()) {
      // Another server may well have got there first.
      if (!(outcome instanceof Error) || outcome.code === "ALREADY_RESUMED") continue;
      core.telemetry.logger.warn({ executionId: aborted[index]?.id }, `Not resumed: ${outcome.message}`);
    }
    after = aborted.at(-1)?.id ?? after;
  }
}
