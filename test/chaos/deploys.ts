import type { ExecutionSummary } from "millrace/client";
import { readStored } from "./aftermath.js";
import type { Dice } from "./dice.js";
import { type Generation, LINE_IDS, type LineId, otherThan } from "./generations.js";
import { readLeases } from "./leases.js";
import type { Load } from "./load.js";
import type { Stage } from "./stage.js";
import { takeServer } from "./victim.js";
import { generationOfVersion } from "./workflows.js";

/** The lines that can move to each generation from their first wait. The others are held there. */
const MOVES_TO: Record<Generation, readonly LineId[]> = { 1: ["order"], 2: ["order", "shipment"] };

/** The execution, or the last one that continues it. */
async function latest(stage: Stage, id: string): Promise<ExecutionSummary> {
  const summary = await stage.client.get(id).summary();
  return summary.continuedAsId ? latest(stage, summary.continuedAsId) : summary;
}

interface Waiting {
  lineId: LineId;
  id: string;
  /** Sends all of its signals. */
  answer(): Promise<void>;
}

/** Starts an execution, and resolves when it is at its first wait. */
async function startWaiting(stage: Stage, load: Load, lineId: LineId): Promise<Waiting> {
  const { id, answer } = await load.startLine(lineId);
  const status = await stage.until(`${lineId} ${id} to wait`, async () => {
    const status = await stage.client.get(id).status();
    return (status === "WAITING" || status === "ABORTED") && status;
  });
  if (status === "WAITING") return { lineId, id, answer };
  // Its successor may be delayed for long, or need a resume by hand, if servers keep crashing.
  await answer();
  return startWaiting(stage, load, lineId);
}

/** Replaces the servers one at a time, and resolves when the old ones have no lease left. */
async function replaceServers(stage: Stage, dice: Dice, to: Generation, signal: NodeJS.Signals) {
  const { fleet, until } = stage;
  const from = otherThan(to);
  let vacated: number | undefined;
  const takeNext = () =>
    (vacated === undefined || fleet.members().some(({ place }) => place === vacated)) &&
    takeServer(stage, dice, from);
  for (;;) {
    const old = await until("the next server to replace", () => !fleet.has(from) || takeNext());
    if (old === true) break;
    vacated = old.place;
    fleet.assign(to, vacated);
    await old.stop(signal);
    await until("a server to leave the fleet", () => !fleet.members().includes(old));
  }
  // This process has a lease too, for the engine that starts payments.
  const isGone = async () =>
    (await readLeases(stage.cluster.primaryUrl())).every(
      (lease) => lease.to !== null || lease.pid === process.pid || fleet.generationOf(lease.pid) === to,
    );
  await until("the last old lease to be revoked", isGone, 250);
}

/** Signals the executions that waited, sees each move or be held, and returns all that are held. */
async function expectMovesAndHolds(stage: Stage, waiting: readonly Waiting[], to: Generation) {
  const { until } = stage;
  const follow = async ({ lineId, id, answer }: Waiting) => {
    await answer();
    if (MOVES_TO[to].includes(lineId))
      await until(`${lineId} ${id} to move`, async () => {
        return generationOfVersion((await latest(stage, id)).version) === to;
      });
    else await until(`${lineId} ${id} to be held`, async () => (await latest(stage, id)).held);
  };
  await Promise.all(waiting.map(follow));
  return until("the holds on this generation to be lifted", async () => {
    const held = await readStored(stage, { held: true });
    return held.every(({ version }) => generationOfVersion(version) !== to) && held;
  });
}

export type Deploy = Awaited<ReturnType<typeof prepareDeploys>>;

/**
 * Returns a function that takes the fleet to the generation that it does not have. One execution of each line waits
 * through all of that, so every deploy and rollback is seen to move some and hold others. Those for the first are
 * started here, before a fault can delay them.
 */
export async function prepareDeploys(stage: Stage, load: Load, restartsOldServers: boolean) {
  const startAll = () => Promise.all(LINE_IDS.map((lineId) => startWaiting(stage, load, lineId)));
  const prepared = [await startAll()];
  return async (dice: Dice, signal: NodeJS.Signals) => {
    const waiting = prepared.pop() ?? (await startAll());
    const to = otherThan(stage.fleet.generationAt(0));
    if (!restartsOldServers) stage.fleet.assign(to);
    await replaceServers(stage, dice, to, signal);
    for (const { id } of await expectMovesAndHolds(stage, waiting, to)) load.told.held.add(id);
  };
}
