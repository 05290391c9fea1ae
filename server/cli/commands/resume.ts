import { announce, type WatchFlags } from "../remote/follow.js";
import { withExecution } from "../remote/target.js";

export interface ResumeFlags extends WatchFlags {
  readonly all?: boolean;
  readonly onStartedVersion?: boolean;
}

export async function resume(target: string | undefined, flags: ResumeFlags): Promise<void> {
  if ((target !== undefined) === Boolean(flags.all)) {
    throw new Error("Give either the id of an aborted execution, or --all.");
  }
  if (target === undefined) return (await import("./begin-bulk.js")).beginBulk("resumeAll", flags);
  return withExecution(target, flags, async (execution, client) =>
    announce(client, await execution.resume({ onStartedVersion: flags.onStartedVersion }), flags),
  );
}
