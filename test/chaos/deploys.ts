import type { ExecutionSummary } from "millrace/client";
import { readStored } from "./aftermath.js";
import type { Dice } from "./dice.js";
import { type Generation, LINE_IDS, type LineId, otherThan } from "./generations.js";
import { readLeases } from "./leases.js";
import type { Load } from "./load.js";
import type { Stage } from "./stage.js";
import { takeServer } from "./victim.js";
import { generationOfVersion } from "./workflows.js";

export interface DeploySetting {
  load: Load;
  /** Whether an old server that another fault stops during a deploy comes back old. Otherwise that replaces it. */
  restartsOldServers: boolean;
}

/** The lines that can move to each generation from their first wait. The others are held there. */
const MOVES_TO: Record<Generation, readonly LineId[]> = { 1: ["order"], 2: ["order", "shipment"] };

/** The execution, or the last one that continues it. */
async function latest(stage: Stage, id: string): Promise<ExecutionSummary> {
  const summary = await stage.client.get(id).summary();
  return summary.continuedAsId ? latest(stage, summary.continuedAsId) : summary;
}

/**
 * Replaces the servers, one at a time, with ones that load the other generation. One execution of each line waits
 * through all of it, so that every deploy and rollback is seen to move some and hold others.
 */
export async function replaceServers(
  stage: Stage,
  dice: Dice,
  { load, restartsOldServers }: DeploySetting,
  signal: "SIGTERM" | "SIGKILL",
) {
  const { fleet, until } = stage;
  const from = fleet.generationAt(0);
  const to = otherThan(from);
  const startWaiting = async (lineId: LineId) => {
    const { id, answer } = await load.startLine(lineId);
    await until(`${lineId} to wait`, async () => (await latest(stage, id)).status === "WAITING");
    return { lineId, id, answer };
  };
  const waiting = await Promise.all(LINE_IDS.map(startWaiting));

  if (!restartsOldServers) fleet.assign(to);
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
  const isGone = async () =>
    (await readLeases(stage.cluster.url)).every(
      (lease) => lease.to !== null || fleet.generationOf(lease.pid) === to,
    );
  await until("the last old lease to be revoked", isGone, 250);

  const follow = async ({ lineId, id, answer }: (typeof waiting)[number]) => {
    await answer();
    if (MOVES_TO[to].includes(lineId))
      await until(`${lineId} ${id} to move`, async () => {
        return generationOfVersion((await latest(stage, id)).version) === to;
      });
    else await until(`${lineId} ${id} to be held`, async () => (await latest(stage, id)).held);
  };
  await Promise.all(waiting.map(follow));
  const held = await until("the holds on this generation to be lifted", async () => {
    const held = (await readStored(stage, { status: ["QUEUED", "WAITING"] })).filter((each) => each.held);
    return held.every(({ version }) => generationOfVersion(version) === from) && held;
  });
  for (const { id } of held) load.told.held.add(id);
}
