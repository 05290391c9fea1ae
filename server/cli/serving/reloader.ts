import type { Logger } from "pino";
import type { Workflow } from "../../../sdk/format/workflow.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { checkWorkflows } from "../../engine/moves/check-workflows.js";
import type { Operations } from "../../engine/operations.js";
import type { RunningServer } from "../../http/serve.js";
import { isCurrent, writeGenerated } from "../generated-file.js";
import { loadWorkflows } from "../loading/load-workflows.js";
import { openModuleScope } from "../loading/modules.js";
import { describeError } from "../terminal/describe-error.js";
import { formatOutcome, outcomesByWorkflow, type WorkflowOutcome } from "../terminal/outcomes.js";
import { count } from "../terminal/wording.js";
import type { ServeWorkflows } from "./serve-until-stopped.js";
import { SourceWatcher } from "./source-watcher.js";

export interface ReloadFlags {
  readonly out: string;
  readonly codegen: boolean;
  readonly tsconfig?: string;
}

/** Keeps an engine's workflows and the generated client up to date with the source files. */
export class Reloader {
  readonly #logger: Logger;
  readonly #paths: readonly string[];
  readonly #flags: ReloadFlags;
  readonly #sources: SourceWatcher;
  #imported: readonly string[] = [];
  /** The files that codegen read. They include files with only types, which running the workflows never opens. */
  #typed: readonly string[] = [];

  constructor(paths: readonly string[], flags: ReloadFlags, logger: Logger) {
    this.#paths = paths;
    this.#flags = flags;
    this.#logger = logger;
    this.#sources = new SourceWatcher(flags.out, (error) => logger.warn({}, describeError(error)));
  }

  /** Starts the server with the workflows or, if a file is broken, with none. Keeps watching until the process ends. */
  async start(serve: ServeWorkflows): Promise<RunningServer> {
    await this.#watch();
    // Any other error, such as a port that is in use, is not one that a save would fix.
    const isInvalid = (error: unknown): boolean =>
      error instanceof MillraceError && error.code === "INVALID_WORKFLOW";
    const started = await this.#load(serve, isInvalid);
    const server = started ?? (await serve([]));
    void this.#follow(server.engine.operations, started !== undefined);
    return server;
  }

  async #follow(operations: Operations, loadedAtFirst: boolean): Promise<never> {
    for (let loaded = loadedAtFirst; ; ) {
      if (loaded && this.#flags.codegen) await this.#regenerate();
      await this.#sources.saved();
      loaded = (await this.#load((workflows) => this.#replace(operations, workflows))) !== undefined;
    }
  }

  /**
   * Reads the files and passes their workflows to `use`. Returns undefined, and logs the error, if reading fails or
   * `use` throws an error that `isFixable` accepts.
   */
  async #load<Result>(
    use: (workflows: readonly Workflow[]) => Promise<Result>,
    isFixable: (error: unknown) => boolean = () => true,
  ): Promise<Result | undefined> {
    let workflows: Workflow[] | undefined;
    try {
      const modules = await openModuleScope();
      workflows = await loadWorkflows(this.#paths, { importer: modules.import });
      const result = await use(workflows);
      this.#imported = modules.files();
      await this.#watch();
      this.#logger.info({}, `Loaded ${count(workflows.length, "workflow")}`);
      return result;
    } catch (error) {
      if (workflows && !isFixable(error)) throw error;
      // The fix may be anywhere in the project, even in a file that does not exist yet.
      await this.#watch(".");
      this.#logger.error({}, `${describeError(error)}\nWhat was loaded before keeps running.`);
      return undefined;
    }
  }

  /** Replaces the engine's workflows, and logs the outcome for those whose executions do not all stay. */
  async #replace(operations: Operations, workflows: readonly Workflow[]): Promise<WorkflowOutcome[]> {
    const outcomes = outcomesByWorkflow(workflows, await checkWorkflows(operations, workflows));
    await operations.load(workflows, { replaceAll: true });
    for (const outcome of outcomes) {
      const { MOVE, HOLD } = outcome.counts;
      if (MOVE + HOLD > 0) this.#logger[HOLD > 0 ? "warn" : "info"]({}, formatOutcome(outcome, "will"));
    }
    return outcomes;
  }

  async #regenerate(): Promise<void> {
    const logger = this.#logger;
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
