import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { unknownExecution } from "../../../sdk/model/errors.js";
import type { Payload } from "../../payloads/payload.js";
import {
  claimEndings,
  countCrash,
  type EndingClaim,
  type EndingRow,
  type Remainder,
  releaseEnding,
  releaseUnknown,
  SOLO_FROM,
  wakeHeldEndings,
} from "../../store/endings.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { LargeReads } from "../base/large-reads.js";
import { NextAlarm } from "../base/next-alarm.js";
import { readInputs } from "../journal/inputs.js";
import { MAX_CRASHES } from "../worker/crash-loop-guard.js";
import { ActionCalls, type RunningCall } from "./action-calls.js";
import { ActionCode, claimedVersionIds } from "./action-code.js";
import type { Ending, EndingDeps } from "./ending.js";
import { runOnEnd } from "./on-end.js";
import { UndoPass } from "./undo-pass.js";

const MAX_AT_ONCE = 256;
const RETRY_MS = 250;

const CRASH_LOOP = {
  name: "InternalError",
  message: `The server stopped ${MAX_CRASHES} times in a row while it ran this.`,
  stack: null,
};

interface Deps extends EndingDeps {
  readonly lease: { readonly serverId: string; readonly isRegistered: boolean };
}

/** Claims the executions that have ended and have an undo or an `onEnd` due, and runs those. */
export class Endings {
  readonly job: BackgroundJob;
  /** How many it has claimed. */
  turns = 0;
  readonly #deps: Deps;
  readonly #alarm: NextAlarm;
  readonly #owned = new Map<string, ActionCalls>();
  readonly #solo = pLimit(1);
  /** These two are apart, since a message is read while its execution's input is held. */
  readonly #inputs: LargeReads;
  readonly #messages: LargeReads;
  #versions: { readonly changeCount: number; readonly ids: readonly number[] } | undefined;
  #wakesHeld = false;
  #mayHaveLostClaim = false;
  #isStopped = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#claim());
    this.#alarm = new NextAlarm(deps.clock, () => void this.job.request());
    this.#inputs = new LargeReads(deps.settings.heapBytes);
    this.#messages = new LargeReads(deps.settings.heapBytes);
  }

  get size(): number {
    return this.#owned.size;
  }

  /** Whether anything is under way, apart from attempts and what waits for them. */
  get isBusy(): boolean {
    return [...this.#owned.values()].some((calls) => !calls.awaitsAttempts);
  }

  runningCalls(): RunningCall[] {
    return [...this.#owned.values()].flatMap((calls) => calls.running);
  }

  /** An ending is due at this time, if any. A claim that has failed is also made up for now. */
  expect(dueAt: number | null): void {
    if (dueAt !== null && !this.#isStopped) this.#alarm.setBy(dueAt);
    if (this.#mayHaveLostClaim || this.#wakesHeld) void this.job.request();
  }

  /** Servers' code has changed, so those that are held may be able to run. */
  codeChanged(): void {
    this.#versions = undefined;
    this.#wakesHeld = true;
    void this.job.request();
  }

  /** Begins no more attempts for those that it has, and cuts off any that outlast the grace period. */
  halt(graceMs: number): void {
    for (const calls of this.#owned.values()) calls.halt(graceMs);
  }

  /** The same, and it claims no more. */
  stop(graceMs: number): void {
    this.#isStopped = true;
    this.#alarm.cancel();
    this.halt(graceMs);
  }

  async #claim(): Promise<void> {
    const { db, clock, catalog, lease, settings } = this.#deps;
    if (settings.role === "api") this.#wakesHeld = false;
    if (this.#isStopped || settings.role === "api" || !lease.isRegistered) return;
    if (this.#wakesHeld) {
      const { changeCount } = catalog;
      await wakeHeldEndings(db, clock.now());
      this.#wakesHeld = changeCount !== catalog.changeCount;
    }
    const known = { serverId: lease.serverId, knownIds: [...this.#owned.keys()], now: clock.now() };
    if (this.#mayHaveLostClaim) await releaseUnknown(db, known);
    if (this.#versions?.changeCount !== catalog.changeCount)
      this.#versions = { changeCount: catalog.changeCount, ids: claimedVersionIds(this.#deps) };
    this.#mayHaveLostClaim = true;
    const claimed = await claimEndings(db, {
      ...known,
      definitionIds: this.#versions.ids,
      limit: MAX_AT_ONCE - this.size,
    });
    this.#mayHaveLostClaim = false;
    for (const row of claimed)
      void this.#own(row, { executionId: row.executionId, serverId: known.serverId });
  }

  async #own(row: EndingRow, claim: EndingClaim): Promise<void> {
    const { db, clock, catalog, lease, telemetry } = this.#deps;
    const calls = new ActionCalls(this.#deps);
    const { changeCount } = catalog;
    this.turns++;
    this.#owned.set(row.executionId, calls);
    if (this.#isStopped || lease.serverId !== claim.serverId) calls.halt(0);
    let remainder: Remainder | undefined;
    // If this gives up, revoking the lease releases the ending.
    for (let isReleased = false; !isReleased; ) {
      try {
        remainder ??= calls.isHalted
          ? { dueAt: clock.now(), isHeld: false }
          : await this.#inTurn(row, claim, calls);
        await releaseEnding(db, claim, remainder);
        isReleased = true;
      } catch (error) {
        if (calls.isHalted) break;
        telemetry.backgroundError(error);
        await sleep(RETRY_MS);
      }
    }
    this.#owned.delete(row.executionId);
    if (remainder?.isHeld && catalog.changeCount !== changeCount) this.#wakesHeld = true;
    this.expect(remainder?.dueAt ?? null);
    void this.job.request();
  }

  async #inTurn(row: EndingRow, claim: EndingClaim, calls: ActionCalls): Promise<Remainder> {
    const { db, reads } = this.#deps;
    const work = async (): Promise<Remainder> =>
      this.#inputs.load((await reads.size(row.executionId))?.bytes ?? 0, () => this.#work(row, claim, calls));
    if (row.crashCount < SOLO_FROM) return work();
    return this.#solo(async () => {
      await countCrash(db, claim);
      return work();
    });
  }

  async #work(
    { executionId, onEndAttempts, crashCount }: EndingRow,
    claim: EndingClaim,
    calls: ActionCalls,
  ): Promise<Remainder> {
    const deps = this.#deps;
    const { reads, catalog } = deps;
    const execution = await reads.detail(executionId);
    if (!execution) return { dueAt: null, isHeld: false };
    const workflow = await catalog.of(execution);
    const readInput = async (): Promise<Payload> => {
      const stored = await reads.withInput(executionId);
      if (!stored) throw unknownExecution(executionId);
      return (await readInputs(reads, stored)).parsed;
    };
    let input: Promise<Payload> | undefined;
    const ending: Ending = {
      ...{ claim, execution, workflow, calls },
      code: await ActionCode.of(deps, workflow),
      messages: this.#messages,
      crashLoop: crashCount >= MAX_CRASHES ? CRASH_LOOP : undefined,
      input: () => (input ??= readInput()),
    };
    const isUndoing = execution.undoStatus === "RUNNING" || execution.undoStatus === "HELD";
    const remainders = [
      ...(isUndoing ? [await new UndoPass(deps, ending).run()] : []),
      ...(onEndAttempts === null
        ? []
        : [
            await runOnEnd(
              deps,
              { ...ending, crashLoop: isUndoing ? undefined : ending.crashLoop },
              onEndAttempts,
            ),
          ]),
    ];
    const times = remainders.flatMap(({ dueAt }) => dueAt ?? []);
    return {
      dueAt: times.length > 0 ? Math.min(...times) : null,
      isHeld: remainders.some(({ isHeld }) => isHeld),
    };
  }
}
