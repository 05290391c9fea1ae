import { MillraceError } from "../../../sdk/model/errors.js";
import { describeFailure } from "../../nodes/failure.js";
import type { Payload } from "../../payloads/payload.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { familyOf } from "../../store/shared-values.js";
import { asRefusal } from "../base/errors.js";
import { latestOf } from "../base/executions.js";
import { withoutValues } from "../base/user-data.js";
import { mayUndo } from "../catalog/descendants.js";
import type { ForkDeps } from "../forks/create-forks.js";
import type { DeliveryProgress } from "../journal/delivery-state.js";
import type { Delivery } from "../run/delivery.js";
import type { PhaseOf, RequestOf, SuspendingNode, Suspension } from "../run/suspension.js";
import { recordWork } from "../run/undoable-work.js";
import { cancelChild, followChild } from "./follow-child.js";
import { type PreparedChild, prepareChild } from "./prepare-child.js";

/** Waits for a child execution. An inbox row only says when to look; the child's own row says what happened. */
export class ChildSuspension implements Suspension<"child"> {
  readonly #deps: ForkDeps;
  readonly #runner: SuspendingNode;
  /** For each child, the function that stops watching it. */
  readonly #open = new Map<string, () => void>();

  constructor(deps: ForkDeps, runner: SuspendingNode) {
    this.#deps = deps;
    this.#runner = runner;
  }

  begin(delivery: Delivery, { lastChild, ...progress }: DeliveryProgress, request: RequestOf<"child">): void {
    const runner = this.#runner;
    const { run, node } = runner;
    const terms = { kind: "child" as const, parentId: run.id, expiresAt: request.expiresAt };
    // If this run ends before it waits for the child, the handler is called with this state and asks again.
    runner.save(delivery, { ...progress, lastChild, phase: { kind: "ready" } });
    if (lastChild) {
      this.#continue(delivery, progress, { ...lastChild, ...terms });
      return;
    }
    const prepare = (): Promise<PreparedChild | MillraceError> =>
      prepareChild(this.#deps, run.record, request).catch(asRefusal);
    const create = (prepared: PreparedChild | MillraceError): void => {
      if (prepared instanceof MillraceError) {
        const failure = { ...describeFailure(withoutValues(prepared), node.id), stack: null };
        runner.endSuspension(delivery, { kind: "childFailed", executionId: null, failure });
        return;
      }
      // The child's row and the note of it are in one commit, so it is started exactly once.
      const child = { id: prepared.row.id, ...terms };
      // Children that run side by side go to the queue, so that all servers share them.
      const start = { workflow: prepared.workflow, input: prepared.parsed ?? prepared.sent };
      run.outbox.create(this.#rowOf(prepared), runner.handler.concurrency === 1 ? start : undefined);
      runner.record({ type: "ChildStarted", childId: child.id });
      if (prepared.mayUndo) recordWork(runner, { key: child.id, message: delivery.message }, true);
      runner.save(delivery, { ...progress, phase: child });
      this.#listen(delivery, child);
    };
    runner.fetch(prepare, (prepared) => runner.unlessHalted(() => create(prepared)));
  }

  /** The redo of a success has none of its origin's undos, so the child is recorded again before it goes on. */
  #continue(delivery: Delivery, progress: DeliveryProgress, child: PhaseOf<"child">): void {
    const runner = this.#runner;
    const { catalog } = this.#deps;
    const wait = (hasUndos: boolean): void => {
      if (hasUndos) recordWork(runner, { key: child.id, message: delivery.message }, true);
      runner.save(delivery, { ...progress, phase: child });
      this.#listen(delivery, child);
      this.#checkOnceRecorded(delivery, child);
    };
    runner.fetch(
      async () => mayUndo(catalog, await catalog.of(await latestOf(this.#deps, child.id))),
      (hasUndos) => runner.unlessHalted(() => wait(hasUndos)),
    );
  }

  /** A large input is not stored again for the child. */
  #rowOf({ row, sent, parsed }: PreparedChild): NewExecution {
    const { journal, host } = this.#runner.run;
    let sharedBytes: number | null = null;
    const store = (payload: Payload): string => {
      const stored = journal.referOutside(payload);
      if (typeof payload === "object") sharedBytes = (sharedBytes ?? 0) + payload.length;
      host.reads.values.keep(familyOf(row), payload);
      return stored;
    };
    return {
      ...row,
      input: store(sent),
      parsedInput: parsed === undefined ? null : store(parsed),
      sharedBytes,
    };
  }

  watch(delivery: Delivery, child: PhaseOf<"child">): void {
    if (child.parentId !== this.#runner.run.id) {
      // It was started before a resume or retry. The handler requests it again, with a new time limit.
      this.#runner.endSuspension(delivery, undefined, { id: child.id, revive: child.revive });
      return;
    }
    this.#listen(delivery, child);
    this.#check(delivery, child);
  }

  /** Cancels those that are still live. */
  close(): void {
    const { run } = this.#runner;
    for (const [id, stop] of this.#open) {
      stop();
      // When the whole execution stops, its children are cancelled with it.
      if (run.isHalted) continue;
      run.commits.onceDurable(run.journal.position + 1, () =>
        run.fetch(
          () => cancelChild(this.#deps, id),
          () => {},
        ),
      );
    }
  }

  #listen(delivery: Delivery, child: PhaseOf<"child">, expiresAt: number | null = child.expiresAt): void {
    const runner = this.#runner;
    const { run } = runner;
    const expire = (): void => this.#checkOnceRecorded(delivery, child);
    const cancelExpiry = expiresAt === null ? undefined : runner.alarm(expiresAt, expire);
    const stopListening = run.inbox.onChildEnd(child.id, () => this.#check(delivery, child));
    this.#open.set(child.id, () => {
      cancelExpiry?.();
      stopListening();
      this.#open.delete(child.id);
    });
  }

  #checkOnceRecorded(delivery: Delivery, child: PhaseOf<"child">): void {
    this.#runner.run.commits.onceDurable(delivery.recordedAt, () => this.#check(delivery, child));
  }

  #check(delivery: Delivery, child: PhaseOf<"child">): void {
    this.#runner.unlessHalted(() => {
      if (delivery.state.phase === child) this.#follow(delivery, child);
    });
  }

  #follow(delivery: Delivery, child: PhaseOf<"child">): void {
    const runner = this.#runner;
    runner.fetch(
      () => followChild(this.#deps, { ...child, childId: child.id, familyId: familyOf(runner.run.record) }),
      (outcome) => {
        if (!outcome || delivery.state.phase !== child) return;
        this.#open.get(child.id)?.();
        // With no answer and no child to go on with, the handler asks again and gets a new one.
        if (outcome === "unusable") runner.endSuspension(delivery);
        else if ("until" in outcome) this.#listen(delivery, child, outcome.until);
        else runner.endSuspension(delivery, outcome.answer, { id: child.id, revive: outcome.executionId });
      },
    );
  }
}
