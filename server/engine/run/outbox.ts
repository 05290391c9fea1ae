import type { Payload } from "../../payloads/payload.js";
import { type NewWait, noWrites, type Writes } from "../../store/commit.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";

/** What it takes to run a new child without reading it back. */
export interface ChildStart {
  readonly workflow: CompiledWorkflow;
  readonly input: Payload;
}

/** What a run has to write besides its journal and its own row. */
export class Outbox {
  #writes: Writes | undefined;
  #childStarts: WeakMap<NewExecution, ChildStart> | undefined;

  get isEmpty(): boolean {
    return this.#writes === undefined;
  }

  get #pending(): Writes {
    this.#writes ??= noWrites();
    return this.#writes;
  }

  /** With `start`, it runs on this server if there is room. */
  create(child: NewExecution, start?: ChildStart): void {
    this.#pending.created.push(child);
    this.#childStarts ??= new WeakMap();
    if (start) this.#childStarts.set(child, start);
  }

  startOf(child: NewExecution): ChildStart | undefined {
    return this.#childStarts?.get(child);
  }

  openWait(wait: NewWait): void {
    this.#pending.openedWaits.push(wait);
  }

  // The parts of a commit do not see each other's rows, so a wait that has yet to be written is dealt with here.

  answerWait(wait: Writes["answeredWaits"][number]): void {
    const { openedWaits, answeredWaits } = this.#pending;
    const unwritten = openedWaits.findLastIndex((opened) => opened.id === wait.id);
    if (unwritten >= 0) openedWaits.splice(unwritten, 1);
    else answeredWaits.push(wait);
  }

  closeWaits(node: Writes["failedNodes"][number]): void {
    const { openedWaits, failedNodes } = this.#pending;
    for (const opened of openedWaits) if (opened.node === node.node) opened.open = false;
    failedNodes.push(node);
  }

  takeInboxRow(row: Writes["takenRows"][number], part: "takenRows" | "droppedSignals"): void {
    const { timedSignals } = this.#pending;
    // One statement cannot update a row twice.
    const timed = timedSignals.findIndex(({ number }) => number === row.number);
    if (timed >= 0) timedSignals.splice(timed, 1);
    this.#pending[part].push(row);
  }

  startSignalTimer(row: Writes["timedSignals"][number]): void {
    this.#pending.timedSignals.push(row);
  }

  beginWork(row: Writes["begunWork"][number]): void {
    this.#pending.begunWork.push(row);
  }

  keepResult(row: Writes["workResults"][number]): void {
    this.#pending.workResults.push(row);
  }

  /** Where to roll back to: how many rows each part has. */
  mark(): readonly number[] | undefined {
    return this.#writes && Object.values(this.#writes).map((rows) => rows.length);
  }

  rollBack(mark: readonly number[] | undefined): void {
    for (const [part, rows] of Object.values(this.#writes ?? {}).entries()) rows.splice(mark?.[part] ?? 0);
  }

  take(): Writes | undefined {
    const writes = this.#writes;
    this.#writes = undefined;
    return writes;
  }
}
