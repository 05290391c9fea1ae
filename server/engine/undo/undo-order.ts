import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import { isLoop } from "../../nodes/changes.js";
import type { UndoRow } from "../../store/undos.js";

type Place = Pick<UndoRow, "node" | "messageId" | "correlationId">;

const EVERY = "*";
const ANY = "?";
const MAX_LISTED = 100;

/**
 * How many splits lie between a node and one after it. With none, a message keeps its id, and with one, each item names
 * the message that was split. Past that, any of the earlier node's messages may have led to it.
 */
const UNTRACEABLE = 2;

function splitsAt(node: PlanNode): number {
  if (node.type === "SPLITTER") return 1;
  const { target } = node.options as { target?: { type: string } };
  const mixes =
    node.type === "GATHER" ||
    node.type === "AGGREGATE" ||
    (isLoop(node) && target?.type !== "STEP" && target?.type !== "SUB_WORKFLOW");
  return mixes ? UNTRACEABLE : 0;
}

/** The nodes that a node's work follows, itself included for the iterations of a loop, each with the splits in between. */
function nodesBefore({ order }: Plan, last: PlanNode): Map<PlanNode, number> {
  const found = new Map([[last, 0]]);
  for (const node of order.toReversed()) {
    const splits = found.get(node);
    if (splits === undefined) continue;
    for (const { source } of node.inputs)
      found.set(source, Math.max(found.get(source) ?? 0, Math.min(UNTRACEABLE, splits + splitsAt(source))));
  }
  return new Map([...found].filter(([node]) => node.undo || mayStartChildren(node)));
}

const mayStartChildren = (node: PlanNode): boolean => node.type === "SUB_WORKFLOW" || isLoop(node);

/** Runs undos, which it is given latest work first, each once those of all the work that followed from it are done. */
export class UndoOrder {
  readonly #plan: Plan;
  readonly #before = new Map<PlanNode, Map<PlanNode, number>>();
  /** By node and message: whether all the undos that must come before theirs have been done. */
  readonly #blockers = new Map<string, Promise<boolean>>();

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  /** `undo` returns whether it is done. If any that must come before is not, it is not called. */
  run(place: Place, undo: () => Promise<boolean>): Promise<boolean> {
    const node = this.#plan.nodes[place.node];
    // Nothing is known of the place of a node that a move has retired, so it keeps its order with all others.
    const isKnown = node !== undefined && node.role !== "retired";
    const own = isKnown ? [EVERY, `${place.node} ${EVERY}`, `${place.node} ${place.messageId}`] : [ANY];
    const done = allDone(own.map((name) => this.#blockers.get(name))).then((isFree) => isFree && undo());
    for (const name of [ANY, ...(isKnown ? this.#followedBy(node, place) : [EVERY])]) this.#block(name, done);
    return done;
  }

  /** Between two pages: the nodes and messages whose remaining undos cannot run in this pass, unless those are many. */
  async blocked(): Promise<string[]> {
    await Promise.all(this.#blockers.values());
    return this.#blockers.size > MAX_LISTED ? [] : [...this.#blockers.keys()];
  }

  #followedBy(node: PlanNode, { messageId, correlationId }: Place): string[] {
    const before = this.#before.get(node) ?? nodesBefore(this.#plan, node);
    this.#before.set(node, before);
    return [...before].flatMap(([{ index }, splits]) => {
      const ids = splits === UNTRACEABLE ? [EVERY] : splits === 1 ? [messageId, correlationId] : [messageId];
      return ids.map((id) => `${index} ${id}`);
    });
  }

  #block(name: string, done: Promise<boolean>): void {
    const blocker = allDone([this.#blockers.get(name), done.catch(() => false)]);
    this.#blockers.set(name, blocker);
    void blocker.then(
      (isFree) => isFree && this.#blockers.get(name) === blocker && this.#blockers.delete(name),
    );
  }
}

async function allDone(undos: readonly (Promise<boolean> | undefined)[]): Promise<boolean> {
  return !(await Promise.all(undos)).includes(false);
}
