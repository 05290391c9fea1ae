import pLimit from "p-limit";
import type { BulkRefusal } from "../../../sdk/model/bulk.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { type BulkRow, claimBulks, listPendingItems, recordBulkProgress } from "../../store/bulk.js";
import { isOutage } from "../../store/database-error.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { NextAlarm } from "../base/next-alarm.js";
import type { Services } from "../base/services.js";
import { type ActionDeps, BULK_ACTIONS, type ItemOutcome } from "./actions.js";

const LARGEST_BATCH = 100;
const BATCHES_PER_SECOND = 20;
const MAX_CATCH_UP_MS = 1000 / BATCHES_PER_SECOND;
// Each takes a connection, and others need the pool too.
const AT_ONCE = 3;

type Refusal = Omit<BulkRefusal, "executionId">;

interface Deps extends ActionDeps, Pick<Services, "telemetry"> {
  readonly lease: { readonly serverId: string; readonly isRegistered: boolean };
}

/** Carries out bulk operations, a batch at a time. Any server may take the next batch. */
export class BulkRunner {
  readonly job: BackgroundJob;
  /** How many batches have got somewhere. */
  turns = 0;
  readonly #deps: Deps;
  readonly #alarm: NextAlarm;
  readonly #limit = pLimit(AT_ONCE);
  #mayHoldClaim = false;
  #isStopped = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#run());
    this.#alarm = new NextAlarm(deps.clock, () => void this.job.request());
  }

  /** A batch is due at this time, if any. One that has failed is also made up for now. */
  expect(dueAt: number | null): void {
    if (dueAt !== null && !this.#isStopped) this.#alarm.setBy(dueAt);
    if (this.#mayHoldClaim && !this.job.isRunning) void this.job.request();
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    this.#alarm.cancel();
    return this.job.stop();
  }

  async #run(): Promise<void> {
    const { db, clock, catalog, lease, settings } = this.#deps;
    if (settings.role === "temporary" || !lease.isRegistered) return;
    const own = catalog.own.namespaces.size > 0 ? [...catalog.ownNamespaces()] : null;
    const upgradesIn = settings.role === "api" ? [] : own;
    this.#mayHoldClaim = true;
    for (const operation of await claimBulks(db, { serverId: lease.serverId, now: clock.now(), upgradesIn }))
      await this.#runBatch(operation);
    this.#mayHoldClaim = false;
  }

  async #runBatch(operation: BulkRow): Promise<void> {
    const { db, clock } = this.#deps;
    const { id, perSecond } = operation;
    const size = Math.min(
      LARGEST_BATCH,
      Math.ceil((perSecond ?? Number.POSITIVE_INFINITY) / BATCHES_PER_SECOND),
    );
    const began = clock.now();
    const ids = await listPendingItems(db, id, size);
    const outcomes = await this.#limit.map(ids, (executionId) => this.#runItem(operation, executionId));
    const having = (outcome: ItemOutcome): string[] => ids.filter((_, index) => outcomes[index] === outcome);
    const refused = outcomes.flatMap((refusal, index) =>
      typeof refusal === "string" ? [] : { executionId: ids[index] as string, refusal },
    );
    const postponed = having("postponed");
    const intervalMs = perSecond === null ? 0 : (1000 * ids.length) / perSecond;
    // Counted from `began`, the time that each claim takes would lower the rate. A longer delay is not made up for.
    const dueAt = Math.max(operation.dueAt ?? began, began - MAX_CATCH_UP_MS) + intervalMs;
    await recordBulkProgress(db, {
      id,
      done: having("done"),
      skipped: having("skipped"),
      postponed,
      refused,
      dueAt,
      now: clock.now(),
    });
    // Otherwise the next poll finds it.
    if (postponed.length === ids.length && intervalMs === 0) return;
    this.turns++;
    this.expect(dueAt);
  }

  async #runItem(
    { id: operationId, command, options, sender }: BulkRow,
    id: string,
  ): Promise<ItemOutcome | Refusal> {
    if (this.#isStopped) return "postponed";
    try {
      return await BULK_ACTIONS[command].run(this.#deps, id, options, {
        operationId,
        sender: sender ?? undefined,
      });
    } catch (error) {
      if (isOutage(error)) return "postponed";
      if (!(error instanceof MillraceError)) {
        this.#deps.telemetry.backgroundError(error);
        return {
          code: "UNAVAILABLE",
          message: "The engine could not carry it out. The server's log has the cause.",
        };
      }
      const { code, message } = error;
      return code === "ALREADY_RETRIED" || code === "ALREADY_RESUMED" ? "skipped" : { code, message };
    }
  }
}
