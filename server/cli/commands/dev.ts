import type { Logger } from "pino";
import { findWorkflowFiles } from "../../../codegen/workflow-files.js";
import type { Operations } from "../../engine/operations.js";
import { isCurrent, writeGenerated } from "../generated-file.js";
import { loadWorkflows } from "../loading/load-workflows.js";
import { openModuleScope } from "../loading/modules.js";
import type { ServerFlags } from "../serving/serve-options.js";
import { serveUntilStopped } from "../serving/serve-until-stopped.js";
import { type SourceWatcher, watchSources } from "../serving/source-watcher.js";
import { describeError } from "../terminal/describe-error.js";
import { count } from "../terminal/wording.js";

export interface DevFlags extends ServerFlags {
  readonly out: string;
  readonly codegen: boolean;
  readonly tsconfig?: string;
}

interface Session {
  readonly paths: string[];
  readonly flags: DevFlags;
  readonly logger: Logger;
  readonly sources: SourceWatcher;
  readonly operations: Operations;
}

/** Starts with no workflows and then loads them as after any save, so that no broken file can stop it. */
export async function dev(paths: string[], flags: DevFlags): Promise<void> {
  // A path that does not exist is a slip in the command, which no save would mend.
  await findWorkflowFiles(paths);
  await serveUntilStopped(flags, [], async ({ operations }, logger) => {
    const sources = await watchSources(paths, flags.out, (error) => logger.warn({}, describeError(error)));
    const session = { paths, flags, logger, sources, operations };
    void follow(session, await reload(session));
  });
}

async function follow(session: Session, loadedAtFirst: boolean): Promise<never> {
  for (let loaded = loadedAtFirst; ; loaded = await reload(session)) {
    if (loaded && session.flags.codegen) await regenerate(session);
    await session.sources.changed();
  }
}

async function reload({ paths, logger, sources, operations }: Session): Promise<boolean> {
  const modules = await openModuleScope();
  try {
    const workflows = await loadWorkflows(paths, { importer: modules.import });
    await operations.load(workflows);
    logger.info({}, `Loaded ${count(workflows.length, "workflow")}`);
    return true;
  } catch (error) {
    logger.error({}, `${describeError(error)}\nWhat was loaded before keeps running.`);
    return false;
  } finally {
    sources.add(modules.files());
  }
}

async function regenerate({ paths, flags, logger, sources }: Session): Promise<void> {
  try {
    const { generateClient } = await import("../../../codegen/index.js");
    const { code, warnings, sourceFiles } = await generateClient({ paths, tsconfig: flags.tsconfig });
    // These include the files that give only types, which running the workflows never reads.
    sources.add(sourceFiles);
    for (const warning of warnings) logger.warn({}, warning);
    if (await isCurrent(flags.out, code)) return;
    await writeGenerated(flags.out, code);
    logger.info({}, `Wrote ${flags.out}`);
  } catch (error) {
    logger.error({}, `${flags.out} is left as it was. ${describeError(error)}`);
  }
}
