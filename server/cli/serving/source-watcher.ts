import { EventEmitter, once } from "node:events";
import { basename, resolve } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { hasSourceExtension } from "../../../codegen/workflow-files.js";

// An editor's save is often several writes, and "save all" several files.
const SETTLE_MS = 100;

/** Watches for changes to source files, and ignores the generated file. */
export class SourceWatcher {
  readonly #generated: string;
  readonly #onError: (error: unknown) => void;
  readonly #saves = new EventEmitter();
  #watcher: FSWatcher | undefined;
  #settling: NodeJS.Timeout | undefined;
  #saved = false;

  constructor(generated: string, onError: (error: unknown) => void) {
    this.#generated = resolve(generated);
    this.#onError = onError;
  }

  /** Watches these files and folders in place of the earlier ones, with no gap between. */
  async watch(paths: readonly string[]): Promise<void> {
    const roots = new Set(paths.map((path) => resolve(path)));
    const watcher = watch([...roots], {
      ignoreInitial: true,
      ignored: (path, stats) =>
        !roots.has(resolve(path)) &&
        (/^(\.|node_modules$)/.test(basename(path)) || Boolean(stats?.isFile() && !hasSourceExtension(path))),
    });
    watcher.on("error", this.#onError).on("all", (_event, path) => this.#notice(path));
    await new Promise<void>((ready) => watcher.once("ready", ready));
    await this.#watcher?.close();
    this.#watcher = watcher;
  }

  /** Resolves once there has been a save since the last call. */
  async saved(): Promise<void> {
    if (!this.#saved) await once(this.#saves, "save");
    this.#saved = false;
  }

  #notice(path: string): void {
    if (resolve(path) === this.#generated || !hasSourceExtension(path)) return;
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#saved = true;
      this.#saves.emit("save");
    }, SETTLE_MS);
  }
}
