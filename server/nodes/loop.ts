import { LOOP_VARIABLES } from "../../sdk/expression/index.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { DEFAULT_PORT } from "../../sdk/format/plan.js";
import type { Behaviour, NodeHandler, NodeSetup, Outcome, Suspend, Task, Work } from "./behaviour.js";
import { compileEvaluator, type Evaluator } from "./evaluation.js";
import { describeFailure, NodeError, RecordedError, retryAfterOf } from "./failure.js";
import { NOTHING, send, workOf } from "./handler.js";
import { firstProgress, iterationTask, type Progress } from "./loop-progress.js";
import { type Emission, type RawMessage, withMetadata } from "./message.js";
import { MessageView } from "./message-view.js";

type Options = NodeOptions<"LOOP_STREAM">;
type CreateBehaviour = (setup: NodeSetup) => Behaviour;

/** One call of the loop. */
interface Turn {
  readonly message: RawMessage;
  readonly task: Task;
  readonly progress: Progress;
}

export function loopPredicate(
  options: NodeOptions<"LOOP_PREDICATE">,
  setup: NodeSetup,
  create: CreateBehaviour,
): NodeHandler {
  return new Loop(options, setup, create, { streams: false, concurrency: options.concurrency });
}

export function loopStream(options: Options, setup: NodeSetup, create: CreateBehaviour): NodeHandler {
  return new Loop(options, setup, create, { streams: true, concurrency: 1 });
}

/** Each call runs at most one iteration and then suspends, which is what makes every iteration a checkpoint. */
class Loop implements NodeHandler {
  readonly kind = "handler";
  readonly effects: boolean;
  readonly concurrency: number;
  readonly signal: NodeHandler["signal"];
  readonly takesSignals: string | undefined;
  readonly startsChildren: boolean | undefined;
  readonly limit: NodeHandler["limit"];
  readonly #options: Options;
  readonly #setup: NodeSetup;
  readonly #streams: boolean;
  readonly #target: NodeHandler;
  readonly #exitCondition: Evaluator;
  /** When a first iteration began. No state says so yet if that iteration fails. */
  readonly #starts: WeakMap<Task, number> = new WeakMap();

  constructor(
    options: Options,
    setup: NodeSetup,
    create: CreateBehaviour,
    kind: { streams: boolean; concurrency: number },
  ) {
    const { target, exitCondition } = options;
    this.#options = options;
    this.#setup = setup;
    this.#streams = kind.streams;
    this.#target = create({ ...setup, node: { ...setup.node, ...target, outputs: [] } }) as NodeHandler;
    this.#exitCondition = compileEvaluator(exitCondition ?? "true", setup, LOOP_VARIABLES);
    this.effects = this.#target.effects;
    this.concurrency = kind.concurrency;
    this.signal = this.#target.signal;
    this.takesSignals = this.#target.takesSignals;
    this.limit = this.#target.limit;
    this.startsChildren = this.#target.startsChildren;
  }

  handle(message: RawMessage, task: Task): Outcome | Promise<Outcome> {
    if (task.state === undefined) this.#starts.set(task, task.now());
    const turn = this.#turn(message, task);
    const { progress } = turn;
    if (progress.phase === "judge") return this.#judge(turn, NOTHING);
    if (this.#hasRunOut(turn)) return this.#goOn(turn, NOTHING);
    const outcome = this.#target.handle(this.#inputOf(turn), iterationTask(task, progress));
    return outcome instanceof Promise
      ? outcome.then((settled) => this.#afterTarget(turn, settled))
      : this.#afterTarget(turn, outcome);
  }

  workOf(message: RawMessage, task: Task): Work | undefined {
    const turn = this.#turn(message, task);
    if (turn.progress.phase === "judge" || this.#hasRunOut(turn)) return undefined;
    return workOf(this.#target, this.#inputOf(turn), iterationTask(task, turn.progress));
  }

  /** Time may have run out during the interval between two iterations. */
  #hasRunOut(turn: Turn): boolean {
    const { phase, done } = turn.progress;
    return phase === "next" && done > 0 && this.#limitReached(turn) !== undefined;
  }

  recover(error: unknown, message: RawMessage, task: Task): Outcome {
    const turn = this.#turn(message, task);
    const { progress } = turn;
    if (progress.phase === "judge") throw error;
    if (!this.#target.recover) return this.#afterFailure(turn, error);
    let outcome: Outcome;
    try {
      outcome = this.#target.recover(error, this.#inputOf(turn), iterationTask(task, progress));
    } catch (unrecovered) {
      return this.#afterFailure(turn, unrecovered);
    }
    return this.#afterTarget(turn, outcome);
  }

  #turn(message: RawMessage, task: Task): Turn {
    const progress =
      (task.state as Progress | undefined) ?? firstProgress(this.#starts.get(task) ?? task.now());
    const { retriedAt = 0 } = task;
    return {
      message,
      task,
      progress: retriedAt > progress.startedAt ? { ...progress, startedAt: retriedAt } : progress,
    };
  }

  /** The latest result, with the engine's count of attempts in place of the one that it was made under. */
  #inputOf({ message, task, progress: { result } }: Turn): RawMessage {
    if (!result) return message;
    return this.#setup.node.policy.retry ? withMetadata(result, { attempt: task.attempt }) : result;
  }

  #afterTarget(turn: Turn, outcome: Outcome): Outcome {
    const { task, progress } = turn;
    const { exitPorts } = this.#options;
    const suspend = Array.isArray(outcome) ? undefined : (outcome as Suspend);
    const emitted = suspend ? (suspend.emit ?? NOTHING) : (outcome as readonly Emission[]);
    const outputs = emitted
      .filter(({ port }) => !exitPorts.includes(port))
      .map(({ message }) => ({ port: DEFAULT_PORT, message }));
    const emit = this.#streams ? outputs : NOTHING;
    const output = outputs.at(-1)?.message ?? progress.target?.output;
    if (suspend) {
      const target = { since: progress.target?.since ?? task.now(), state: suspend.state, output };
      const state: Progress = { ...progress, phase: "paused", target };
      return { ...suspend, emit, state };
    }
    const setAside = emitted.filter(({ port }) => exitPorts.includes(port));
    const ended = endIteration(turn, output ?? null, false);
    // A message that the target dropped or set aside has left the loop.
    return output && setAside.length === 0 ? this.#goOn(ended, emit) : [...emit, ...setAside];
  }

  #afterFailure(turn: Turn, error: unknown): Outcome {
    const { failureStrategy } = this.#options;
    if (failureStrategy === "ABORT" || error instanceof EscalatedError) throw error;
    const { node, logger } = this.#setup;
    const failure = describeFailure(error, node.id);
    const { name, message } = failure;
    if (failureStrategy === "ESCALATE") throw new EscalatedError(failure);
    const { task, progress } = turn;
    // The iteration has failed only once it is out of attempts.
    if (task.willRetry(error)) throw error;
    const fields = { executionId: task.executionId, nodeId: node.id, iteration: progress.done + 1 };
    logger.info(fields, `An iteration failed, and the loop goes on: ${name}: ${message}`);
    const repeats = failureStrategy === "RETRY" ? (progress.repeats ?? 0) + 1 : undefined;
    const outcome = this.#goOn(endIteration(turn, progress.result, true, repeats), NOTHING);
    const retryAfterMs = retryAfterOf(error);
    if (Array.isArray(outcome) || retryAfterMs === 0) return outcome;
    const suspend = outcome as Suspend;
    const interval = suspend.waitFor?.kind === "timer" ? suspend.waitFor.until : 0;
    return { ...suspend, waitFor: { kind: "timer", until: Math.max(interval, task.now() + retryAfterMs) } };
  }

  /** If the exit condition or a limit fails the message, the iteration is recorded first, so that no retry runs it again. */
  #goOn(turn: Turn, emit: readonly Emission[]): Outcome {
    try {
      return this.#judge(turn, emit);
    } catch {
      return betweenIterations({ ...turn.progress, phase: "judge" }, emit);
    }
  }

  #judge(turn: Turn, emit: readonly Emission[]): Outcome {
    const { message, task, progress } = turn;
    const { onLimit, delayIntervalMs, maxDurationMs } = this.#options;
    const result = progress.result ?? message;
    const variables = { iterationCount: progress.done, elapsedTimeMs: task.now() - progress.startedAt };
    if (progress.lastFailed || this.#exitCondition(new MessageView(result), task, variables) !== true) {
      const limit = this.#limitReached(turn);
      if (!limit) {
        const latest = progress.startedAt + (maxDurationMs ?? Number.POSITIVE_INFINITY);
        const until = delayIntervalMs > 0 ? Math.min(task.now() + delayIntervalMs, latest) : undefined;
        return betweenIterations({ ...progress, phase: "next" }, emit, until);
      }
      if (onLimit === "FAIL") {
        throw new NodeError("LoopLimitError", `The loop reached its limit of ${limit}`, { retryable: false });
      }
    }
    return this.#streams ? emit : send(result);
  }

  #limitReached({ task, progress }: Turn): string | undefined {
    const { maxIterations, maxDurationMs } = this.#options;
    if (progress.done >= maxIterations) return `${maxIterations} iterations`;
    const outOfTime = maxDurationMs !== null && task.now() - progress.startedAt >= maxDurationMs;
    return outOfTime ? `${maxDurationMs} ms` : undefined;
  }
}

class EscalatedError extends RecordedError {
  readonly escalates: boolean = true;
}

function betweenIterations(state: Progress, emit: readonly Emission[], until?: number): Suspend {
  const waitFor = until === undefined ? undefined : { kind: "timer" as const, until };
  return { waitFor, emit, state, resetsAttempts: true, keepsChild: state.repeats !== undefined };
}

function endIteration(
  { message, task, progress }: Turn,
  result: RawMessage | null,
  lastFailed: boolean,
  repeats?: number,
): Turn {
  const done = progress.done + 1;
  task.endIteration(done);
  return {
    message,
    task,
    progress: { phase: "judge", startedAt: progress.startedAt, done, lastFailed, repeats, result },
  };
}
