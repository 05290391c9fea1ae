import {
  type CarriedRow,
  insertCarriedSignals,
  type LeftSignal,
  listLeftSignals,
} from "../../store/carried-signals.js";
import { type Database, transaction } from "../../store/database.js";
import { completeHandovers, type Delayed } from "../../store/delayed.js";
import { lockExecutions } from "../../store/forks.js";
import { stoppedExpiry } from "../../store/inbox.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "../catalog/catalog.js";
import { type CompiledWorkflow, nameOfSignal } from "../catalog/compiled-workflow.js";
import { compiledFor } from "../catalog/workflows.js";
import { placeIn } from "../signals/carry.js";
import { DOUBLE_SUBMIT_MS } from "../signals/signal-target.js";

interface Deps extends Pick<Services, "db" | "clock" | "reads"> {
  readonly catalog: Catalog;
}

interface Handover {
  readonly id: string;
  readonly from: CompiledWorkflow;
  readonly to: CompiledWorkflow;
}

/** A signal that no node of the successor can take stays where it is, and is reported as unused. */
async function carrySignals(
  tx: Database,
  { id, from, to }: Handover,
  left: readonly LeftSignal[],
  now: number,
): Promise<void> {
  const rows: CarriedRow[] = [];
  const copied: LeftSignal[] = [];
  for (const row of left) {
    const source = from.signalNodes.find(({ node }) => node.index === row.node);
    if (!source || (!row.taken && (row.expiresAt ?? Number.POSITIVE_INFINITY) <= now)) continue;
    const name = nameOfSignal(row, source.signal);
    const wasNamed =
      !row.anyNode && from.signalNodes.filter(({ signal }) => signal.names.includes(name)).length > 1;
    const place = placeIn(to, {
      checkedBy: from.schemas,
      name,
      nodeId: wasNamed ? source.node.id : null,
      content: row.content,
    });
    if (!place) continue;
    const changes = row.taken ? { idempotencyKey: null, seriesKey: null } : stoppedExpiry(row, now);
    rows.push({ ...row, ...place, ...changes, executionId: id, number: rows.length + 1 });
    copied.push(row);
  }
  await insertCarriedSignals(tx, rows, copied);
}

/**
 * Gives the successors of executions that have continued as new the key and the early signals. That cannot be a part of
 * the commit that ends those, which does not see a signal that is stored at the same moment.
 */
export async function handOver(
  { db, clock, reads, catalog }: Deps,
  successors: readonly Delayed[],
): Promise<void> {
  if (successors.length === 0) return;
  const ids = successors.flatMap(({ id, awaitedId }) => [id, awaitedId as string]);
  const workflows = await compiledFor(catalog, await Promise.all(ids.map(reads.execution)));
  await transaction(db, async (tx) => {
    const locked = new Map((await lockExecutions(tx, ids)).map((row) => [row.id, row]));
    const handovers = new Map<string, Handover>();
    for (const next of locked.values()) {
      const last = next.awaits === "handover" ? locked.get(next.awaitedId as string) : undefined;
      const [from, to] = [last && workflows(last), workflows(next)];
      if (last && from && to) handovers.set(last.id, { id: next.id, from, to });
    }
    const now = clock.now();
    for (const [lastId, handover] of handovers) {
      if (locked.get(lastId)?.inboxCount)
        await carrySignals(tx, handover, await listLeftSignals(tx, lastId, now - DOUBLE_SUBMIT_MS), now);
    }
    await completeHandovers(
      tx,
      Array.from(handovers.values(), ({ id }) => id),
    );
  });
}
