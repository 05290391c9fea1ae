import type { Engine } from "../../engine/create-engine.js";
import { isCurrent, writeGenerated } from "../generated-file.js";
import { loadWorkflows } from "../loading/load-workflows.js";
import { openModuleScope } from "../loading/modules.js";
import { describeError } from "../terminal/describe-error.js";
import { count } from "../terminal/wording.js";
import { SourceWatcher } from "./source-watcher.js";

export interface ReloadFlags {
  readonly out: string;
  readonly codegen: boolean;
  readonly tsconfig?: string;
}

/** Keeps an engine's workflows and the generated client up to date with the source files. */
export class Reloader {
  readonly #engine: Engine;
  readonly #paths: readonly string[];
  readonly #flags: ReloadFlags;
  readonly #sources: SourceWatcher;
  #imported: readonly string[] = [];
  /** The files that codegen read. They include files with only types, which running the workflows never opens. */
  #typed: readonly string[] = [];

  constructor(engine: Engine, paths: readonly string[], flags: ReloadFlags) {
    this.#engine = engine;
    this.#paths = paths;
    this.#flags = flags;
    this.#sources = new SourceWatcher(flags.out, (error) => engine.logger.warn({}, describeError(error)));
  }

  /** Resolves after the first load, and keeps watching until the process ends. */
  async start(): Promise<void> {
    await this.#watch();
    void this.#follow(await this.#reload());
  }

  async #follow(loadedAtFirst: boolean): Promise<never> {
    for (let loaded = loadedAtFirst; ; loaded = await this.#reload()) {
      if (loaded && this.#flags.codegen) await this.#regenerate();
      await this.#sources.saved();
    }
  }

  async #reload(): Promise<boolean> {
    const { operations, logger } = this.#engine;
    try {
      const modules = await openModuleScope();
      const workflows = await loadWorkflows(this.#paths, { importer: modules.import });
      await operations.load(workflows);
      this.#imported = modules.files();
      await this.#watch();
      logger.info({}, `Loaded ${count(workflows.length, "workflow")}`);
      return true;
    } catch (error) {
      // The fix may be anywhere in the project, even in a file that does not exist yet.
      await this.#watch(".");
      logger.error({}, `${describeError(error)}\nWhat was loaded before keeps running.`);
      return false;
    }
  }

  async #regenerate(): Promise<void> {
    const { logger } = this.#engine;
    const { out, tsconfig } = this.#flags;
    try {
      const { generateClient } = await import("../../../codegen/index.js");
      const { code, warnings, sourceFiles } = await generateClient({ paths: this.#paths, tsconfig });
      this.#typed = sourceFiles;
      await this.#watch();
      for (const warning of warnings) logger.warn({}, warning);
      if (await isCurrent(out, code)) return;
      await writeGenerated(out, code);
      logger.info({}, `Wrote ${out}`);
    } catch (error) {
      logger.error({}, `${out} is left as it was. ${describeError(error)}`);
    }
  }

  #watch(...also: string[]): Promise<void> {
    return this.#sources.watch([...this.#paths, ...this.#imported, ...this.#typed, ...also]);
  }
}
