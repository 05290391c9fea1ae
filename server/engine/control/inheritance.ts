import type { PlanNode } from "../../../sdk/format/plan.js";
import type { Database } from "../../store/database.js";
import { type ExecutionDetail, readDetails } from "../../store/executions.js";
import { type Inheritance, inherit, listHeirs } from "../../store/forks.js";
import { type JournalPage, readHeads, readJournal } from "../../store/journal.js";
import type { Epoch, Fork } from "../../store/schema.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import type { Core } from "../core.js";
import { lastPosition, type NodeHead, parseHeads } from "../journal/head.js";
import { Journal } from "../journal/journal.js";
import type { ReadJournal } from "../journal/read-rows.js";
import { renewBudget, rewindPastBudget } from "./budget-retry.js";
import { planFork } from "./fork-plan.js";

const BATCH = 250;

export interface Succession {
  readonly heir: Pick<ExecutionDetail, "id" | "createdAt" | "fork">;
  readonly origin: ExecutionDetail;
  /** The origin's. */
  readonly program: CompiledWorkflow;
  /** The origin's, read after it ended. */
  readonly heads: readonly NodeHead[];
}

async function inheritanceOf(
  db: Database,
  { heir, origin, program, heads }: Succession,
): Promise<Inheritance> {
  const fork = heir.fork as Fork;
  // A plain restart may be on another version, whose nodes have nothing to do with the origin's.
  if (fork.kind === "restart" && fork.node === undefined)
    return { id: heir.id, inherited: 0, epochs: null, kept: [], added: [] };
  const { nodes } = program.plan;
  const { cleared, reopened, overBudget, keepErrors } = planFork(program, heads, fork);
  const inherited = Math.max(lastPosition(heads), origin.inherited ?? 0);
  const epochsOf = (node: PlanNode): readonly Epoch[] => {
    if (cleared.has(node)) return [[heir.id, 0, heir.createdAt]];
    const before = origin.epochs?.[node.index] ?? [[origin.id, 0, 0]];
    // An origin may have many restarts, and each will put other messages at the same positions.
    return fork.kind === "restart" ? [...before, [heir.id, inherited, 0]] : before;
  };
  const kept = nodes.flatMap((node) => {
    // A restart asks again. A retry has no reason to lose the signals that were kept for a node that it clears.
    if (cleared.has(node)) return fork.kind === "restart" ? [] : { node: node.index, through: 0, open: true };
    const { position, head } = heads[node.index] as NodeHead;
    // The marker of a failure is a row of its own, at the node's last position.
    const isReopened = reopened.has(node);
    return { node: node.index, through: isReopened ? position - 1 : position, open: isReopened || !head.end };
  });
  const journal = new Journal(heir.id, inherited);
  const read: ReadJournal = async (range) => (await readJournal(db, [range]))[0] as JournalPage;
  for (const node of overBudget) {
    const failed = { ...(heads[node.index] as NodeHead), read, executionId: origin.id, node };
    await rewindPastBudget(failed, cleared, journal, heir.createdAt);
  }
  for (const node of keepErrors) renewBudget(node, heads[node.index] as NodeHead, journal, heir.createdAt);
  return { id: heir.id, inherited, epochs: nodes.map(epochsOf), kept, added: journal.takeRows() };
}

export async function passOn(db: Database, successions: readonly Succession[]): Promise<void> {
  if (successions.length === 0) return;
  await inherit(db, await Promise.all(successions.map((succession) => inheritanceOf(db, succession))));
}

export async function readHeadsOf(
  db: Database,
  origins: readonly { id: string; program: CompiledWorkflow }[],
): Promise<NodeHead[][]> {
  const stored = await readHeads(
    db,
    origins.map(({ id, program }) => ({ executionId: id, nodeCount: program.plan.nodes.length })),
  );
  return origins.map(({ program }, index) => parseHeads(program.plan.nodes, stored[index] ?? []));
}

/** Gives forks of executions that were still going their journals, now that those have ended. */
export async function passOnJournals({ db, catalog, worker, changes }: Core): Promise<number> {
  const heirs = await listHeirs(db, BATCH);
  if (heirs.length === 0) return 0;
  const origins = await readDetails(
    db,
    heirs.map((heir) => heir.originId as string),
  );
  const pairs = await Promise.all(
    heirs.map(async (heir) => {
      const origin = origins.find(({ id }) => id === heir.originId) as ExecutionDetail;
      return { heir, origin, id: origin.id, program: await catalog.program(origin.definitionId) };
    }),
  );
  const heads = await readHeadsOf(db, pairs);
  await passOn(
    db,
    pairs.map((pair, index) => ({ ...pair, heads: heads[index] ?? [] })),
  );
  for (const heir of heirs) changes.announce(heir.id, false);
  worker.seekWork();
  changes.announceWork();
  return heirs.length;
}
