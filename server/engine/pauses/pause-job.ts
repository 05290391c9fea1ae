import { setTimeout as sleep } from "node:timers/promises";
import { type Database, transaction } from "../../store/database.js";
import {
  confirmPauses,
  hasPauseToCheck,
  lockPauses,
  lockToCheck,
  markChildren,
  markForCheck,
  markWorkflowPage,
  releasePauses,
} from "../../store/pauses.js";
import type { Admission } from "../admission/admission.js";
import type { AdmissionRound } from "../admission/round.js";
import { hasServerWideLimit } from "../admission/slots.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";

// How long an execution that is unpaused with signals has for them, if a time limit passed while it was paused.
const GRACE_MS = 60_000;
const RETRY_MS = 10;
// A dead owner is noticed only when its lease expires. The change is on disk, so it is carried out even after this.
const CONFIRM_WITHIN_MS = 20_000;

interface Deps extends Pick<Services, "db" | "clock" | "newId" | "telemetry" | "wakeups"> {
  readonly catalog: Catalog;
  readonly admission: Admission;
}

interface Changes {
  readonly marked: readonly string[];
  readonly checked: readonly string[];
  readonly releasedIds: readonly string[];
  /** They got an inbox row. */
  readonly parentIds: readonly string[];
  readonly hasMore: boolean;
}

/** Works out which executions are paused, and passes that on from workflows to executions and from parents to children. */
export class PauseJob {
  readonly job: BackgroundJob;
  /** How many of its runs have changed something. */
  turns = 0;
  readonly #deps: Deps;
  readonly #stopped = new Set<string>();

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#run());
  }

  /** This server has stopped these executions, since it knows their workflow as paused. */
  check(ids: readonly string[]): void {
    for (const id of ids) this.#stopped.add(id);
    void this.job.request();
  }

  /** Resolves once the pauses and unpauses so far have reached every execution and its owner. */
  async catchUp(): Promise<void> {
    const { db, newId } = this.#deps;
    const [nextId, deadline] = [newId(), performance.now() + CONFIRM_WITHIN_MS];
    for (;;) {
      const { turns } = this;
      await this.job.request();
      if (performance.now() > deadline || !(await hasPauseToCheck(db, nextId))) return;
      if (turns === this.turns) await sleep(RETRY_MS);
    }
  }

  async #run(): Promise<void> {
    const { db, catalog, admission, wakeups } = this.#deps;
    const stopped = [...this.#stopped];
    this.#stopped.clear();
    if (stopped.length > 0) await markForCheck(db, stopped);
    const { marked, checked, releasedIds, parentIds, hasMore } = await (hasServerWideLimit(catalog.limits)
      ? admission.inRound([], (tx, round) => this.#checkBatch(tx, round))
      : transaction(db, (tx) => this.#checkBatch(tx)));
    wakeups.emit("inboxGrew", [...stopped, ...marked, ...releasedIds, ...parentIds]);
    if (!hasMore) return;
    this.turns++;
    for (const id of [...marked, ...checked]) wakeups.emit("changed", id, false);
    wakeups.emit("claimable");
    wakeups.emit("slotsChanged");
    wakeups.emit("pollDue");
    void this.job.request();
  }

  /** A paused root has no slot under the server-wide limits, so with a `round` it must be admitted again. */
  async #checkBatch(tx: Database, round?: AdmissionRound): Promise<Changes> {
    const now = this.#deps.clock.now();
    await lockPauses(tx);
    const ofWorkflow = await markWorkflowPage(tx);
    const rows = await lockToCheck(tx);
    const released = rows.filter(({ isPaused }) => !isPaused);
    const arrivals = released.filter(({ needsSlot }) => needsSlot);
    // It has kept any slot under its workflow's own limit.
    for (const arrival of arrivals) arrival.inheritsSlot = true;
    await round?.prepare(arrivals);
    for (const arrival of arrivals) round?.place(arrival, true);
    await confirmPauses(
      tx,
      rows.filter(({ isPaused }) => isPaused).map(({ id }) => id),
      now,
    );
    const parentIds = await releasePauses(
      tx,
      released.map(({ id, needsSlot, slotQueue }) => ({ id, slotQueue: needsSlot ? slotQueue : null })),
      { now, graceUntil: now + GRACE_MS },
    );
    const checked = rows.map(({ id }) => id);
    const children = checked.length > 0 ? await markChildren(tx, checked) : [];
    return {
      marked: [...(ofWorkflow ?? []), ...children],
      checked,
      releasedIds: released.map(({ id }) => id),
      parentIds,
      hasMore: ofWorkflow !== undefined || rows.length > 0,
    };
  }
}
