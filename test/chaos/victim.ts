import { existsSync, readFileSync } from "node:fs";
import type { Dice } from "./dice.js";
import type { Generation } from "./generations.js";
import { SERVERS, type Stage } from "./stage.js";
import { blockMarker } from "./workflows.js";

/** Takes any server but one that another fault has taken, or that a step is blocking, which is to be seen through. */
export function takeServer({ fleet, ledger }: Stage, dice: Dice, generation?: Generation) {
  const blocked = existsSync(blockMarker(ledger)) && Number(readFileSync(blockMarker(ledger), "utf8"));
  const free = fleet
    .members()
    .filter(
      (each) => each.pid !== blocked && !each.isTaken && each.generation === (generation ?? each.generation),
    );
  return free.length > 0 && Object.assign(dice.pick(free), { isTaken: true });
}

/** Waits until all servers are up. On a slow machine they would otherwise be killed faster than they can start. */
export const victim = (stage: Stage, dice: Dice) =>
  stage.until("a server to harm", () => stage.fleet.members().length >= SERVERS && takeServer(stage, dice));
