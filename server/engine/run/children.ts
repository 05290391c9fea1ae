import { hideDataKeys } from "../../../sdk/format/problem.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { ChildPause } from "../../nodes/behaviour.js";
import { describeFailure } from "../../nodes/failure.js";
import type { NewExecution } from "../../store/insert-executions.js";
import type { Delivery, Memo } from "./delivery.js";
import type { HandlerRunner } from "./handler-runner.js";

type ChildWatch = NonNullable<Memo["child"]>;

const SHOWN_PATHS = 10;

/** A schema's messages can quote the input, and the parent's error reaches logs and tokens. This keeps only the paths. */
function withoutValues(refusal: MillraceError): MillraceError {
  if (refusal.code !== "BAD_INPUT" || refusal.problems.length === 0) return refusal;
  const paths = [...new Set(refusal.problems.flatMap(({ path }) => (path ? [hideDataKeys(path)] : [])))];
  const places = paths.length > 0 ? ` at ${paths.slice(0, SHOWN_PATHS).join(", ")}` : "";
  return new MillraceError("BAD_INPUT", `The input does not fit its schema${places}`);
}

/** The child executions that a node waits for. Mail only says when to look; the child's row says what happened. */
export class Children {
  readonly #runner: HandlerRunner;
  /** The way to stop watching each. */
  readonly #open = new Map<string, () => void>();

  constructor(runner: HandlerRunner) {
    this.#runner = runner;
  }

  start(delivery: Delivery, { lastChild, ...memo }: Memo, request: ChildPause): void {
    const runner = this.#runner;
    const { run, node } = runner;
    const terms = { parentId: run.id, expiresAt: request.expiresAt };
    if (lastChild) {
      const child = { ...lastChild, ...terms };
      runner.note(delivery, { ...memo, child });
      this.watch(delivery, child);
      return;
    }
    // Should this life end before the child is made, the handler is called with this state and asks again.
    runner.note(delivery, memo);
    const prepare = (): Promise<NewExecution | MillraceError> =>
      run.host.prepareChild(run.record, request).catch((error: unknown) => {
        if (error instanceof MillraceError) return error;
        throw error;
      });
    runner.fetch(prepare, (prepared) => {
      if (runner.isHalted) return;
      if (prepared instanceof MillraceError) {
        const failure = { ...describeFailure(withoutValues(prepared), node.id), stack: null };
        runner.resume(delivery, { kind: "childFailed", executionId: null, failure });
        return;
      }
      // The child's row and the note of it are in one commit, so it is started exactly once.
      const child = { id: prepared.id, ...terms };
      run.outbox.create(prepared);
      runner.record({ type: "ChildStarted", childId: child.id });
      runner.note(delivery, { ...memo, child });
      this.#listen(delivery, child);
    });
  }

  watch(delivery: Delivery, child: ChildWatch): void {
    if (child.parentId !== this.#runner.run.id) {
      // It was started before a resume or retry. Asking again gives it a new time limit.
      this.#runner.resume(delivery, undefined, { id: child.id, revive: child.revive });
      return;
    }
    this.#listen(delivery, child);
    this.#look(delivery, child);
  }

  /** Cancels those that are still going. */
  close(): void {
    const { run } = this.#runner;
    for (const [id, stop] of this.#open) {
      stop();
      // When the whole execution stops, its children are cancelled with it.
      if (run.isHalted) continue;
      run.checkpoints.onceDurable(run.journal.position + 1, () =>
        run.fetch(
          () => run.host.cancelChild(id),
          () => {},
        ),
      );
    }
  }

  #listen(delivery: Delivery, child: ChildWatch): void {
    const runner = this.#runner;
    const { run } = runner;
    const expire = (): void => run.checkpoints.onceDurable(delivery.gate, () => this.#look(delivery, child));
    const cancelExpiry = child.expiresAt === null ? undefined : runner.alarm(child.expiresAt, expire);
    const stopListening = run.mailbox.onChildEnd(child.id, () => this.#look(delivery, child));
    this.#open.set(child.id, () => {
      cancelExpiry?.();
      stopListening();
      this.#open.delete(child.id);
    });
  }

  #look(delivery: Delivery, child: ChildWatch): void {
    const runner = this.#runner;
    if (delivery.memo.child !== child || runner.isHalted) return;
    const { id: childId, ...terms } = child;
    const question = { ...terms, childId };
    runner.fetch(
      () => runner.run.host.followChild(question),
      (news) => {
        if (!news || delivery.memo.child !== child) return;
        this.#open.get(child.id)?.();
        // With no answer and no child to go on with, the handler asks again and gets a new one.
        if (news === "taken") runner.resume(delivery);
        else runner.resume(delivery, news.answer, { id: child.id, revive: news.executionId });
      },
    );
  }
}
