import { EventEmitter, once } from "node:events";
import { basename, resolve } from "node:path";
import { watch } from "chokidar";
import { hasSourceExtension } from "../../../codegen/workflow-files.js";

// An editor's save is often several writes, and "save all" several files.
const SETTLE_MS = 100;

export interface SourceWatcher {
  add(files: readonly string[]): void;
  /** Resolves once a file has changed since the last call, and saving has paused. */
  changed(): Promise<void>;
}

/** Watches the source files under `paths`, but for `generated`. It lasts as long as the process. */
export async function watchSources(
  paths: readonly string[],
  generated: string | undefined,
  onError: (error: unknown) => void,
): Promise<SourceWatcher> {
  const roots = paths.map((path) => resolve(path));
  const known = new Set(roots);
  const watcher = watch(roots, {
    ignoreInitial: true,
    ignored: (path, stats) =>
      Boolean(stats?.isDirectory()) &&
      !known.has(resolve(path)) &&
      /^(\.|node_modules$)/.test(basename(path)),
  });
  await once(watcher, "ready");

  let dirty = false;
  const saves = new EventEmitter();
  let timer: NodeJS.Timeout | undefined;
  watcher.on("error", onError).on("all", (_event, path) => {
    if (!hasSourceExtension(path) || (generated && resolve(path) === resolve(generated))) return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      dirty = true;
      saves.emit("settled");
    }, SETTLE_MS);
  });

  return {
    add(files: readonly string[]): void {
      const added = files.map((file) => resolve(file)).filter((file) => !known.has(file));
      for (const file of added) known.add(file);
      watcher.add(added);
    },
    async changed(): Promise<void> {
      if (!dirty) await once(saves, "settled");
      dirty = false;
    },
  };
}
