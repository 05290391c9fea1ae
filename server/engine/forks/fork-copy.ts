import type { PlanNode } from "../../../sdk/format/plan.js";
import { type Database, transaction } from "../../store/database.js";
import { type ExecutionDetail, readDetails } from "../../store/executions.js";
import { type CopiedNode, copyToForks, type ForkCopy, listForksToCopy } from "../../store/forks.js";
import { readHeads } from "../../store/journal.js";
import type { Fork, KeyScope } from "../../store/schema.js";
import { familyOf } from "../../store/shared-values.js";
import { createReads, type PayloadReads } from "../base/reads.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import type { CompiledWorkflow } from "../catalog/compiled-workflow.js";
import { hasFailed, lastPosition, type NodeHead, parseHeads } from "../journal/head.js";
import { Journal } from "../journal/journal.js";
import { earlierSources, layoutWithout, MOVE_NODE_ID } from "../journal/layout.js";
import { DOUBLE_SUBMIT_MS } from "../signals/signal-target.js";
import { isPlainRestart, planFork } from "./fork-plan.js";
import { takesUndosOver } from "./origins.js";
import { renew, rewind } from "./rewind.js";

interface Deps extends Pick<Services, "db" | "wakeups"> {
  readonly catalog: Catalog;
}
const BATCH = 250;

/** A fork whose origin has ended, and which can therefore be given its copy. */
export interface ForkToCopy {
  readonly created: Pick<ExecutionDetail, "id" | "createdAt" | "fork" | "firstId">;
  readonly origin: ExecutionDetail;
  /** The origin's. */
  readonly workflow: CompiledWorkflow;
  /** The origin's, read after it ended. Undefined if they cannot be parsed. */
  readonly heads: readonly NodeHead[] | undefined;
}

async function planCopy(
  reads: PayloadReads,
  { created, origin, workflow, heads }: ForkToCopy,
): Promise<ForkCopy> {
  const { id, createdAt } = created;
  const fork = created.fork as Fork;
  // A plain restart may be on another version, whose nodes have nothing to do with the origin's.
  if (isPlainRestart(fork))
    return { id, forkedAtPosition: 0, keyScopes: null, layout: null, undoId: null, nodes: [], added: [] };
  const { nodes } = workflow.plan;
  const undoId = takesUndosOver({ origin, created }) ? origin.undoId : null;
  if (!heads) {
    // With the same rows the fork cannot be read either, and so fails by itself when it is claimed.
    const all = nodes.map(({ index }) => ({ node: index, through: Number.MAX_SAFE_INTEGER, open: false }));
    return {
      id,
      forkedAtPosition: 0,
      keyScopes: null,
      layout: origin.layout,
      undoId,
      nodes: all,
      added: [],
    };
  }
  const { cleared, reopened, rewound, renewed } = planFork(workflow, heads, fork);
  const forkedAtPosition = Math.max(lastPosition(heads), origin.forkedAtPosition);
  const keyScopesOf = (node: PlanNode): readonly KeyScope[] => {
    if (cleared.has(node)) return [[id, 0, createdAt]];
    const before = origin.keyScopes?.[node.index] ?? [[origin.id, 0, 0]];
    // An origin may have many restarts, and each will put other messages at the same positions.
    return fork.kind === "restart" ? [...before, [id, forkedAtPosition, 0]] : before;
  };
  const layout = origin.layout && layoutWithout(origin.layout, workflow.plan, cleared);
  const stillRead = earlierSources(layout?.flatMap(({ inputs = [] }) => inputs) ?? []);
  const copied = nodes.flatMap((node): CopiedNode | [] => {
    const isUnused = node.role === "retired" && node.id !== MOVE_NODE_ID && !stillRead.has(node.index);
    if (isUnused && fork.kind === "restart") return [];
    // A restart waits for new signals. A retry keeps the early signals of a node that it clears.
    if (cleared.has(node))
      return fork.kind === "restart" ? [] : { node: node.index, through: null, open: true };
    const { position, head } = heads[node.index] as NodeHead;
    // The marker of a failure is a row of its own, at the node's last position.
    if (reopened.has(node)) return { node: node.index, through: position - 1, open: true };
    if (rewound.has(node) || renewed.has(node)) return { node: node.index, through: position, open: true };
    // A wait that has ended keeps its early signals for the execution that continues this one as new.
    const keepsSignals = workflow.continuingNodes.length > 0 && !hasFailed(head);
    return {
      node: node.index,
      through: position,
      open: !head.end || keepsSignals,
      recentAfter: createdAt - DOUBLE_SUBMIT_MS,
    };
  });
  const journal = new Journal(id, familyOf(origin), forkedAtPosition);
  for (const node of rewound)
    await rewind(
      { ...(heads[node.index] as NodeHead), reads, executionId: origin.id, node },
      cleared,
      journal,
      createdAt,
    );
  for (const node of renewed) renew(node, heads[node.index] as NodeHead, journal, createdAt);
  return {
    id,
    forkedAtPosition,
    keyScopes: nodes.map(keyScopesOf),
    layout,
    undoId,
    nodes: copied,
    added: journal.takeRows(),
  };
}

export async function copyFromOrigins(tx: Database, forks: readonly ForkToCopy[]): Promise<void> {
  if (forks.length === 0) return;
  const reads = createReads(tx);
  await copyToForks(tx, await Promise.all(forks.map((fork) => planCopy(reads, fork))));
}

/** Undefined for an origin whose heads cannot be parsed. */
export async function readHeadsOf(
  db: Database,
  origins: readonly { id: string; workflow: CompiledWorkflow }[],
): Promise<(NodeHead[] | undefined)[]> {
  const stored = await readHeads(
    db,
    origins.map(({ id, workflow }) => ({ executionId: id, nodeCount: workflow.plan.nodes.length })),
  );
  return origins.map(({ workflow }, index) => {
    try {
      return parseHeads(workflow.plan.nodes, stored[index] ?? []);
    } catch {
      return undefined;
    }
  });
}

/** Completes a batch of the forks that were made while their origin was live. Returns how many. */
export async function copyToWaitingForks({ db, catalog, wakeups }: Deps): Promise<number> {
  const forks = await listForksToCopy(db, BATCH);
  if (forks.length === 0) return 0;
  const origins = await readDetails(
    db,
    forks.map((fork) => fork.originId as string),
  );
  const pairs = await Promise.all(
    forks.map(async (created) => {
      const origin = origins.find(({ id }) => id === created.originId) as ExecutionDetail;
      return { created, origin, id: origin.id, workflow: await catalog.of(origin) };
    }),
  );
  const heads = await readHeadsOf(db, pairs);
  const ready = pairs.map((pair, index) => ({ ...pair, heads: heads[index] }));
  await transaction(db, (tx) => copyFromOrigins(tx, ready));
  for (const fork of forks) wakeups.emit("queued", fork);
  wakeups.emit("claimable");
  return forks.length;
}
