import fs from "node:fs";
import path from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { NodeFS } from "@electric-sql/pglite/nodefs";
import { drizzle } from "drizzle-orm/pglite";
import { tryLock } from "fs-native-extensions";
import { CASING, type OpenDatabase, PLANNER_SETTINGS } from "./database.js";

export const IN_MEMORY = ":memory:";

// PGlite has no autovacuum, and no checkpointer to keep the log that a crash must replay short.
const HOUSEKEEPING_MS = 60_000;

interface EmscriptenModule {
  readonly NODEFS: {
    readonly stream_ops: { fsync?(stream: { nfd?: number }): number };
    tryFSOperation(operation: () => void): void;
  };
}

/** PGlite's file system has no `fsync`, so as shipped a power cut loses what was committed. */
class SyncingFS extends NodeFS {
  override async init(...parameters: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...parameters);
    const addSync = (module: unknown): void => {
      const { NODEFS } = module as EmscriptenModule;
      NODEFS.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) NODEFS.tryFSOperation(() => fs.fsyncSync(nfd));
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), addSync] } };
  }
}

const START_PARAMETERS = [
  ...PGlite.defaultStartParams.filter((parameter) => parameter !== "-F"),
  ...Object.entries({ ...PLANNER_SETTINGS, wal_sync_method: "fsync" }).flatMap(([name, value]) => [
    "-c",
    `${name}=${value}`,
  ]),
];

/** Takes a lock that the operating system releases when this process ends, however it ends. */
function lockFolder(folder: string): () => void {
  fs.mkdirSync(folder, { recursive: true });
  const descriptor = fs.openSync(path.join(folder, "lock"), "a+");
  if (tryLock(descriptor)) return () => fs.closeSync(descriptor);
  fs.closeSync(descriptor);
  throw new Error(
    "another process has it open. Stop that one, choose another data folder, or share a PostgreSQL",
  );
}

/** Made under another name and then moved, so that a crash part of the way leaves no broken database behind. */
async function createCluster(cluster: string): Promise<void> {
  const draft = `${cluster}.new`;
  fs.rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const entry of fs.readdirSync(draft, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const descriptor = fs.openSync(path.join(entry.parentPath, entry.name), "r+");
    fs.fsyncSync(descriptor);
    fs.closeSync(descriptor);
  }
  fs.renameSync(draft, cluster);
}

async function openFolder(folder: string): Promise<PGlite> {
  const cluster = path.join(folder, "pgdata");
  if (!fs.existsSync(cluster)) await createCluster(cluster);
  return PGlite.create({ fs: new SyncingFS(cluster), startParams: START_PARAMETERS });
}

const EMSCRIPTEN_ERRORS: Readonly<Record<number, string>> = { 2: "EACCES", 51: "ENOSPC", 69: "EROFS" };

/** PGlite's file system throws plain objects, with Emscripten's own error numbers. */
function fromEmscripten(thrown: unknown): Error {
  const { errno } = thrown as { errno: number };
  const code = EMSCRIPTEN_ERRORS[errno] ?? `error ${errno}`;
  return Object.assign(new Error(`its files cannot be written (${code})`), { code });
}

export function describeFolder(dataDir: string): string {
  return `the embedded database in ${dataDir === IN_MEMORY ? "memory" : path.resolve(dataDir)}`;
}

export async function openEmbedded(dataDir: string): Promise<OpenDatabase> {
  const inMemory = dataDir === IN_MEMORY;
  const unlock = inMemory ? () => {} : lockFolder(dataDir);
  const opening = inMemory
    ? PGlite.create({ startParams: START_PARAMETERS })
    : openFolder(path.resolve(dataDir));
  const client = await opening.catch((error: unknown) => {
    unlock();
    throw error instanceof Error ? error : fromEmscripten(error);
  });
  const db = drizzle(client, { casing: CASING });
  const keepHouse = async (): Promise<void> => {
    await client.exec("vacuum millrace.executions, millrace.servers, millrace.waits, millrace.inbox");
    await client.exec("checkpoint");
  };
  // A failure here shows in the next commit, which reports it.
  const housekeeping = setInterval(() => keepHouse().catch(() => {}), HOUSEKEEPING_MS);
  return {
    db,
    commitDb: db,
    description: describeFolder(dataDir),
    exclusive: true,
    // No other process can revoke a lease or send a notification.
    keepLease: () => () => {},
    listen: () => {},
    async close(): Promise<void> {
      clearInterval(housekeeping);
      await client.close().finally(unlock);
    },
  };
}
