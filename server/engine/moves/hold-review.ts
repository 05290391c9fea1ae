import { FIRST_ID } from "../../store/database.js";
import { listHeld, listUnfinished, type PageOfVersions, type UnfinishedRow } from "../../store/executions.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { assessOutdated, isAtRest } from "./assess.js";
import type { Mover, MoverDeps } from "./mover.js";

const PAGE = 1000;

interface Deps extends MoverDeps {
  readonly mover: Mover;
}

/**
 * After a deploy, goes through the executions whose graph no worker has. It holds those that cannot move, so that
 * operators learn of it before they have work, and lifts the holds that no longer apply. It moves none.
 */
export class HoldReview {
  readonly job: BackgroundJob;
  /** Whether the last review failed part of the way. */
  wasCutShort = false;
  readonly #deps: Deps;
  /** For each outdated version whose executions have been reviewed, the id of the graph that they would move to. */
  #reviewed = new Map<number, number | undefined>();
  #changeCount = -1;
  #isAllDue = false;
  #isStopped = false;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.job = backgroundJob(deps.telemetry, () => this.#reviewChanged());
  }

  /** Also goes through the versions that it has reviewed, whose executions may have been in memory then. */
  reviewAll(): Promise<void> {
    this.#isAllDue = true;
    return this.job.request();
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #reviewChanged(): Promise<void> {
    const { catalog, db } = this.#deps;
    const { toMove, stored, changeCount } = catalog;
    if (this.#isAllDue) this.#reviewed.clear();
    this.#isAllDue = false;
    const namespaces = toMove.length > 0 ? catalog.ownNamespaces() : undefined;
    const own = toMove.filter(({ namespace }) => namespaces?.has(namespace));
    const targets = new Map(own.map(({ id }) => [id, stored.targetOf(id)?.id]));
    const isReviewed = (id: number): boolean =>
      this.#reviewed.has(id) && this.#reviewed.get(id) === targets.get(id);
    const [reviewed, changed] = [
      [...targets.keys()].filter(isReviewed),
      [...targets.keys()].filter((id) => !isReviewed(id)),
    ];
    this.wasCutShort = true;
    await this.#reviewPages(changed, (page) => listUnfinished(db, page));
    // Another server may have held these for a graph that has come and gone since.
    if (changeCount !== this.#changeCount) await this.#reviewPages(reviewed, (page) => listHeld(db, page));
    this.#reviewed = targets;
    this.#changeCount = changeCount;
    this.wasCutShort = false;
  }

  async #reviewPages(
    definitionIds: readonly number[],
    list: (page: PageOfVersions) => Promise<UnfinishedRow[]>,
  ): Promise<void> {
    for (let after = FIRST_ID; definitionIds.length > 0 && !this.#isStopped; ) {
      const page = await list({ definitionIds, after, limit: PAGE });
      await Promise.all(page.map(({ id }) => this.#review(id)));
      if (page.length < PAGE) return;
      after = page.at(-1)?.id ?? after;
    }
  }

  async #review(id: string): Promise<void> {
    const { catalog, reads, mover } = this.#deps;
    for (;;) {
      const execution = await reads.moveState(id);
      const { changeCount } = catalog;
      if (!execution || !isAtRest(execution) || !catalog.isOutdated(execution.definitionId)) return;
      const assessed = await assessOutdated(this.#deps, execution);
      const held = "obstacle" in assessed ? assessed.obstacle : null;
      if (held === execution.held || (await mover.write({ execution, changeCount, held }))) return;
      await catalog.catchUp();
    }
  }
}
