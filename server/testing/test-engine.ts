import { setTimeout as sleep } from "node:timers/promises";
import { replaceSteps, type StepReplacements } from "../../sdk/builder/replace-steps.js";
import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import { type Duration, toMilliseconds } from "../../sdk/format/duration.js";
import type { Workflow } from "../../sdk/format/workflow.js";
import type { Core } from "../engine/core.js";
import { type Engine, engineOn } from "../engine/create-engine.js";
import { asWorkflow, startCore, stopCore } from "../engine/lifecycle.js";
import type { EngineOptions } from "../engine/options.js";
import { ManualClock } from "./manual-clock.js";

// A step that has not returned after this much real time is taken to be waiting for the test, or for ever.
const PATIENCE_MS = 500;

export interface TestEngineOptions<Workflows extends readonly unknown[]>
  extends Omit<EngineOptions, "workflows" | "clock"> {
  readonly workflows?: Workflows;
  /** Functions to run instead of the steps with these ids. */
  readonly steps?: NoInfer<StepReplacements<Workflows>>;
  /** Where the clock starts: the present unless given. */
  readonly now?: Date;
}

export interface TestEngine extends Engine {
  /** The time on the engine's clock. */
  now(): Date;
  /** Moves the clock on, and runs all that falls due on the way, each at its own time. */
  advance(duration: Duration): Promise<void>;
  /** Resolves when nothing more will happen until the clock moves, a signal comes or a stuck step returns. */
  settle(): Promise<void>;
}

async function settle({ worker, upkeep }: Core, clock: ManualClock): Promise<void> {
  const isBusy = (): boolean =>
    clock.isRinging || worker.isBusy || upkeep.chores.some((chore) => chore.isRunning);
  let turns = -1;
  let lastTurnAt = 0;
  let surveyedAt = -1;
  for (;;) {
    if (worker.turns !== turns) [turns, lastTurnAt] = [worker.turns, performance.now()];
    if (isBusy() || (worker.attempts > 0 && performance.now() - lastTurnAt < PATIENCE_MS)) await sleep(1);
    else if (surveyedAt === turns) return;
    else {
      // What is parked or queued shows only in the database.
      surveyedAt = turns;
      await upkeep.survey.request();
    }
  }
}

/** The real engine on a database in memory, with a clock that moves only on `advance`. */
export async function createTestEngine<const Workflows extends readonly (Workflow | WorkflowDefinition)[]>({
  workflows,
  steps,
  now = new Date(),
  ...options
}: TestEngineOptions<Workflows> = {}): Promise<TestEngine> {
  const clock = new ManualClock(now.getTime());
  const given = (workflows ?? []).map(asWorkflow);
  const core = await startCore({
    dataDir: ":memory:",
    ...options,
    clock,
    workflows: steps ? replaceSteps(given, steps) : given,
  });
  let closing: Promise<void> | undefined;
  return {
    ...(await engineOn(core)),
    now: () => new Date(clock.now()),
    settle: () => settle(core, clock),
    async advance(duration: Duration): Promise<void> {
      const limit = clock.now() + toMilliseconds(duration);
      do await settle(core, clock);
      while (clock.stepTowards(limit));
      await core.upkeep.routine();
      await settle(core, clock);
    },
    close(): Promise<void> {
      closing ??= stopCore(core, options.graceMs ?? 0);
      return closing;
    },
  };
}
