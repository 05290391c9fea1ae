import type { Plan, PlanNode } from "../../../sdk/format/plan.js";
import type { Database } from "../../store/database.js";
import { type ExecutionDetail, readDetails } from "../../store/executions.js";
import { type Inheritance, inherit, listHeirs } from "../../store/forks.js";
import { readHeads } from "../../store/journal.js";
import type { Epoch, Fork } from "../../store/schema.js";
import type { Core } from "../core.js";
import { hasFailed, lastPosition, type NodeHead, parseHeads } from "../journal/head.js";

const BATCH = 250;

/** The nodes whose checkpoints a fork clears, and the failed ones that it opens again. */
export function planFork(
  plan: Plan,
  heads: readonly NodeHead[],
  fork: Fork,
): { cleared: Set<PlanNode>; reopened: Set<PlanNode> } {
  const cleared = new Set<PlanNode>();
  const reopened = new Set<PlanNode>();
  for (const node of plan.order) {
    const { head } = heads[node.index] as NodeHead;
    const parents = node.inputs.map((link) => link.source);
    const isNamed = node.index === fork.node;
    const followsReopened = parents.some((parent) => reopened.has(parent));
    const isRestarted = fork.kind === "restart" && (isNamed || fork.node === undefined);
    if (
      isRestarted ||
      parents.some((parent) => cleared.has(parent)) ||
      (head.pastFailure && followsReopened)
    ) {
      cleared.add(node);
    } else if (hasFailed(head) && fork.kind !== "resume") {
      // A failure that a join rule absorbed stays, unless it is the one to retry: others have gone on past it.
      if (isNamed || head.end?.fatal || (head.end?.status === "UPSTREAM_FAILED" && followsReopened))
        reopened.add(node);
    }
  }
  return { cleared, reopened };
}

export interface Succession {
  readonly heir: Pick<ExecutionDetail, "id" | "createdAt" | "fork">;
  readonly origin: ExecutionDetail;
  readonly plan: Plan;
  /** The origin's, read after it ended. */
  readonly heads: readonly NodeHead[];
}

function inheritanceOf({ heir, origin, plan, heads }: Succession): Inheritance {
  const fork = heir.fork as Fork;
  // A plain restart may be on another version, whose nodes have nothing to do with the origin's.
  if (fork.kind === "restart" && fork.node === undefined)
    return { id: heir.id, inherited: 0, epochs: null, kept: [] };
  const { cleared, reopened } = planFork(plan, heads, fork);
  const inherited = Math.max(lastPosition(heads), origin.inherited ?? 0);
  const epochsOf = (node: PlanNode): readonly Epoch[] => {
    if (cleared.has(node)) return [[heir.id, 0, heir.createdAt]];
    const before = origin.epochs?.[node.index] ?? [[origin.id, 0, 0]];
    // An origin may have many restarts, and each will put other messages at the same positions.
    return fork.kind === "restart" ? [...before, [heir.id, inherited, 0]] : before;
  };
  const kept = plan.nodes
    .filter((node) => !cleared.has(node))
    .map((node) => {
      const { position, head } = heads[node.index] as NodeHead;
      // The marker of a failure is a row of its own, at the node's last position.
      const isReopened = reopened.has(node);
      return {
        node: node.index,
        through: isReopened ? position - 1 : position,
        open: isReopened || !head.end,
      };
    });
  return { id: heir.id, inherited, epochs: plan.nodes.map(epochsOf), kept };
}

export async function passOn(db: Database, successions: readonly Succession[], now: number): Promise<void> {
  if (successions.length > 0) await inherit(db, successions.map(inheritanceOf), now);
}

export async function readHeadsOf(
  db: Database,
  origins: readonly { id: string; plan: Plan }[],
): Promise<NodeHead[][]> {
  const stored = await readHeads(
    db,
    origins.map(({ id, plan }) => ({ executionId: id, nodeCount: plan.nodes.length })),
  );
  return origins.map(({ plan }, index) => parseHeads(plan.nodes, stored[index] ?? []));
}

/** Gives forks of executions that were still going their journals, now that those have ended. */
export async function passOnJournals({ db, catalog, clock, worker, changes }: Core): Promise<number> {
  const heirs = await listHeirs(db, BATCH);
  if (heirs.length === 0) return 0;
  const origins = await readDetails(
    db,
    heirs.map((heir) => heir.originId as string),
  );
  const pairs = await Promise.all(
    heirs.map(async (heir) => {
      const origin = origins.find(({ id }) => id === heir.originId) as ExecutionDetail;
      return { heir, origin, id: origin.id, plan: (await catalog.program(origin.definitionId)).plan };
    }),
  );
  const heads = await readHeadsOf(db, pairs);
  await passOn(
    db,
    pairs.map((pair, index) => ({ ...pair, heads: heads[index] ?? [] })),
    clock.now(),
  );
  for (const heir of heirs) changes.announce(heir.id, false);
  worker.seekWork();
  changes.announceWork();
  return heirs.length;
}
