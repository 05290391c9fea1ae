import {
  type Replaced,
  replaceSteps,
  type StepReplacements,
  type UndoReplacements,
} from "../../sdk/builder/replace-steps.js";
import type { WorkflowDefinition } from "../../sdk/format/definition.js";
import { type Duration, toMilliseconds } from "../../sdk/format/duration.js";
import type { Workflow } from "../../sdk/format/workflow.js";
import { type Engine, engineOn } from "../engine/create-engine.js";
import type { EngineOptions } from "../engine/options.js";
import { asWorkflow, startParts, stopParts } from "../engine/start-stop.js";
import { ManualClock } from "./manual-clock.js";
import { Settler } from "./settler.js";

// In real time. It is short, so that cancelling a step that ignores its abort signal does not slow a test.
const ABORT_GRACE_MS = 2000;

export interface TestEngineOptions<Workflows extends readonly unknown[]>
  extends Omit<EngineOptions, "workflows" | "clock"> {
  readonly workflows?: Workflows;
  /** Functions to run instead of the steps with these ids. */
  readonly steps?: NoInfer<StepReplacements<Workflows>>;
  /** The same for those steps' `undo`. Replacing a step leaves its undo as it is. */
  readonly undos?: NoInfer<UndoReplacements<Workflows>>;
  /** A function to run instead of each workflow's `onEnd`. */
  readonly onEnd?: Replaced["onEnd"];
  /** Where the clock starts: the present by default. */
  readonly now?: Date;
  /** How much real time `advance` and `settle` wait for one attempt of a step. The default is 10 seconds. */
  readonly stepPatience?: Duration;
}

export interface TestEngine extends Engine {
  /** The time on the engine's clock. */
  now(): Date;
  /** Moves the clock on, and runs all that falls due on the way, each at its own time. It waits for running steps. */
  advance(duration: Duration): Promise<void>;
  /** Resolves when nothing more will happen until the clock moves, a signal comes or a step in `hang` returns. */
  settle(): Promise<void>;
}

/** The real engine on a database in memory, with a clock that moves only on `advance`. */
export async function createTestEngine<const Workflows extends readonly (Workflow | WorkflowDefinition)[]>({
  workflows,
  steps,
  undos,
  onEnd,
  now = new Date(),
  stepPatience = "10s",
  dataDir = ":memory:",
  ...options
}: TestEngineOptions<Workflows> = {}): Promise<TestEngine> {
  const patienceMs = toMilliseconds(stepPatience);
  const clock = new ManualClock(now.getTime());
  const given = (workflows ?? []).map(asWorkflow);
  const parts = await startParts(
    {
      ...options,
      dataDir,
      clock,
      workflows: (steps ?? undos ?? onEnd) ? replaceSteps(given, { steps, undos, onEnd }) : given,
    },
    { abortGraceMs: options.graceMs ?? ABORT_GRACE_MS },
  );
  const settler = new Settler(parts, clock, patienceMs);
  let closing: Promise<void> | undefined;
  return {
    ...(await engineOn(parts)),
    now: () => new Date(clock.now()),
    settle: () => settler.settle(),
    async advance(duration: Duration): Promise<void> {
      const limit = clock.now() + toMilliseconds(duration);
      do await settler.settle();
      while (clock.stepTowards(limit));
      await parts.periodic.catchUp();
      await settler.settle();
    },
    close(): Promise<void> {
      closing ??= stopParts(parts, options.graceMs ?? 0);
      return closing;
    },
  };
}
