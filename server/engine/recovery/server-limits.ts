import { isDeepStrictEqual } from "node:util";
import { type Database, transaction } from "../../store/database.js";
import { storeServerLimits } from "../../store/definitions.js";
import { lockQueue } from "../../store/queue.js";
import { listServers } from "../../store/servers.js";
import { strictestOf } from "../catalog/limits.js";

/**
 * Brings the limits from servers' options up to date, and returns the settings' new `changeCount` if they changed.
 *
 * For each limit the strictest among the live servers holds. One that no live server sets stays as it was, or the whole
 * queue would be admitted whenever the server that set it restarts. With `forget`, such limits are lifted.
 */
export function updateServerLimits(
  db: Database,
  { forget }: { forget: boolean },
): Promise<number | undefined> {
  return transaction(db, async (tx) => {
    const before = (await lockQueue(tx)).serverLimits ?? {};
    const live = (await listServers(tx)).filter((server) => server.isAlive);
    const after = { ...(forget ? {} : before), ...strictestOf(live.map((server) => server.limits)) };
    return isDeepStrictEqual(before, after) ? undefined : storeServerLimits(tx, after);
  });
}
