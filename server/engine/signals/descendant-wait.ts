import { oneOf, quote } from "../../../sdk/format/problem.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { wasSignalledInTree } from "../../store/tree-signals.js";
import type { WaitRow } from "../../store/waits.js";
import { firstOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { namesOf, readTreeWaits } from "../base/tree-waits.js";
import { DOUBLE_SUBMIT_MS, doubleSubmit, notWaiting } from "./signal-target.js";
import type { Signal } from "./store-signal.js";

type Deps = Pick<Services, "db" | "clock" | "reads">;
type Addressed = Pick<Signal, "request" | "execution">;

/** The open waits of an execution's descendants that a signal could answer, oldest first. */
export async function descendantWaits(deps: Deps, { request, execution }: Addressed): Promise<WaitRow[]> {
  const { name, nodeId, waitId } = request;
  return (await readTreeWaits(deps, execution.id)).filter(
    (wait) =>
      wait.executionId !== execution.id &&
      namesOf(wait).includes(name) &&
      wait.nodeId === (nodeId ?? wait.nodeId) &&
      wait.id === (waitId ?? wait.id),
  );
}

/** The one of them that it answers. A signal is never kept for a descendant's next wait, which may be about something else. */
export async function requireOneWait(
  deps: Deps,
  { request, execution }: Addressed,
  waits: readonly WaitRow[],
): Promise<WaitRow> {
  const { name, waitId, idempotencyKey, sentAt = deps.clock.now() } = request;
  const [oldest] = waits;
  if (!oldest) {
    const which = waitId === undefined ? "an open wait" : `the open wait ${quote(waitId)}`;
    throw notWaiting(`No descendant of execution ${execution.id} has ${which} for ${quote(name)}.`);
  }
  if (waits.some(({ executionId, node }) => executionId !== oldest.executionId || node !== oldest.node)) {
    const message = `Its descendants have ${waits.length} open waits for ${quote(name)}. Give a waitId: ${oneOf(waits.map(({ id }) => id))}.`;
    throw new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "waitId" }] });
  }
  const mayRepeat = (waitId ?? idempotencyKey) === undefined;
  if (mayRepeat && (await wasSignalledInTree(deps.db, firstOf(execution), name, sentAt - DOUBLE_SUBMIT_MS)))
    throw doubleSubmit(name);
  return oldest;
}
