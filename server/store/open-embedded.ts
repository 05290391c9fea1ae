import fs from "node:fs";
import path from "node:path";
import type { PGlite } from "@electric-sql/pglite";
import { drizzle } from "drizzle-orm/pglite";
import { tryLock } from "fs-native-extensions";
import { CASING, type OpenDatabase } from "./database.js";
import { EmbeddedClient } from "./embedded-client.js";
import { fromEmscripten } from "./embedded-files.js";
import { startHousekeeping } from "./embedded-housekeeping.js";

export const IN_MEMORY = ":memory:";

/** By their real paths. */
const lockedHere = new Set<string>();

/** Takes a lock that the operating system releases when this process ends, however it ends. */
function lockFolder(folder: string): () => void {
  fs.mkdirSync(folder, { recursive: true });
  const descriptor = fs.openSync(path.join(folder, "lock"), "a+");
  const real = fs.realpathSync(folder);
  const unlock = (): void => {
    lockedHere.delete(real);
    fs.closeSync(descriptor);
  };
  if (tryLock(descriptor)) {
    lockedHere.add(real);
    return unlock;
  }
  fs.closeSync(descriptor);
  throw new Error(
    lockedHere.has(real)
      ? "another engine in this process has it open. Use that engine, or close it first"
      : "another process has it open. Stop that one, choose another data folder, or share a PostgreSQL",
  );
}

/** Made under another name and then moved, so that a crash part of the way leaves no broken database behind. */
async function createCluster(cluster: string): Promise<void> {
  const draft = `${cluster}.new`;
  fs.rmSync(draft, { recursive: true, force: true });
  await (await EmbeddedClient.open(draft)).close();
  for (const entry of fs.readdirSync(draft, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const descriptor = fs.openSync(path.join(entry.parentPath, entry.name), "r+");
    fs.fsyncSync(descriptor);
    fs.closeSync(descriptor);
  }
  fs.renameSync(draft, cluster);
}

async function openFolder(folder: string): Promise<EmbeddedClient> {
  const cluster = path.join(folder, "pgdata");
  if (!fs.existsSync(cluster)) await createCluster(cluster);
  return EmbeddedClient.open(cluster);
}

export function describeFolder(dataDir: string): string {
  return `the embedded database in ${dataDir === IN_MEMORY ? "memory" : path.resolve(dataDir)}`;
}

export async function openEmbedded(dataDir: string): Promise<OpenDatabase> {
  const inMemory = dataDir === IN_MEMORY;
  const unlock = inMemory ? () => {} : lockFolder(dataDir);
  const opening = inMemory ? EmbeddedClient.open() : openFolder(path.resolve(dataDir));
  const client = await opening.catch((error: unknown) => {
    unlock();
    throw fromEmscripten(error);
  });
  const db = drizzle({ client: client as unknown as PGlite, casing: CASING });
  const stopHousekeeping = startHousekeeping(db);
  return {
    db,
    commitDb: db,
    description: describeFolder(dataDir),
    exclusive: true,
    // No other process can revoke a lease or send a notification.
    keepLease: () => () => {},
    listen: () => {},
    async close(): Promise<void> {
      stopHousekeeping();
      await client.close().finally(unlock);
    },
  };
}
