import { setTimeout as sleep } from "node:timers/promises";
import { countServersBehind } from "../../store/servers.js";
import type { Services } from "../base/services.js";
import type { Catalog } from "./catalog.js";

const PEERS_WAIT_MS = 2000;
const PEERS_POLL_MS = 20;

export interface PublishDeps extends Pick<Services, "db" | "wakeups"> {
  readonly catalog: Catalog;
}

/** Waits for all servers to read a change, so that the caller's next request sees it on whichever it reaches. */
export async function publish({ db, catalog, wakeups }: PublishDeps, changeCount: number): Promise<void> {
  await catalog.refresh();
  wakeups.emit("catalogChanged");
  const deadline = performance.now() + PEERS_WAIT_MS;
  while (performance.now() < deadline && (await countServersBehind(db, changeCount)) > 0)
    await sleep(PEERS_POLL_MS);
}
