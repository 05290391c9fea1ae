import { FIRST_ID } from "../../store/database.js";
import { listUnfinished } from "../../store/executions.js";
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
  readonly #deps: Deps;
  /** For each outdated version that has been reviewed, the graph that it was reviewed against. */
  #reviewed = new Map<number, string>();
  /** Whether the last review was cut short. */
  isDue = false;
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
    if (this.#isAllDue || catalog.outdated.length === 0) this.#reviewed.clear();
    this.#isAllDue = false;
    if (catalog.outdated.length === 0) return;
    const namespaces = catalog.ownNamespaces();
    const targets = new Map<number, string>();
    for (const version of catalog.outdated) {
      const target = catalog.stored.currentOfRevision(version, version.revision);
      if (namespaces.has(version.namespace))
        targets.set(version.id, `${target?.id} ${target?.changeCount} ${version.changeCount}`);
    }
    const definitionIds = [...targets.keys()].filter((id) => targets.get(id) !== this.#reviewed.get(id));
    this.isDue = true;
    for (let after = FIRST_ID; definitionIds.length > 0 && !this.#isStopped; ) {
      const page = await listUnfinished(db, { definitionIds, after, limit: PAGE });
      await Promise.all(page.map(({ id }) => this.#review(id)));
      if (page.length < PAGE) break;
      after = page.at(-1)?.id ?? after;
    }
    this.#reviewed = targets;
    this.isDue = false;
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
