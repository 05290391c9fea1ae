import { toTime } from "../../../sdk/format/time.js";
import {
  BULK_OPTIONS,
  type BulkCommand,
  type BulkCommandOptions,
  type BulkOperation,
  type BulkOptions,
} from "../../../sdk/model/bulk.js";
import type { ExecutionFilter } from "../../../sdk/model/filters.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { type FilterFlags, filterOf } from "../remote/filter.js";
import { followBulk, reportBulk, sayingOnInterrupt } from "../remote/follow-bulk.js";
import { ask } from "../terminal/ask.js";
import { describeTask } from "../terminal/bulk-wording.js";
import { print } from "../terminal/output.js";

export interface BulkFlags
  extends RemoteFlags,
    FilterFlags,
    BulkOptions,
    Pick<BulkCommandOptions["upgradeAll"], "from"> {
  readonly yes?: boolean;
  readonly detach?: boolean;
}

export function beginBulk(command: BulkCommand, flags: BulkFlags): Promise<void> {
  const matching = filterOf(flags);
  // Each option has the name of its flag.
  const options: BulkOptions = Object.fromEntries(
    Object.entries(flags).filter(([name]) => Object.hasOwn(BULK_OPTIONS[command], name)),
  );
  return withServer(flags, async (client) => {
    if (flags.dryRun) return reportBulk(client, await client[command](matching, options), flags);
    const filter = needsConfirmation(command, matching, flags)
      ? await confirmed(matching, await client[command](matching, { ...options, dryRun: true }))
      : matching;
    const operation = await sayingOnInterrupt(
      'The operation may have begun at the server. "millrace bulk" lists it, and "millrace bulk ID --stop" stops it.',
      () => client[command](filter, options),
    );
    if (!flags.detach) return followBulk(operation, flags);
    await (flags.json ? reportBulk(client, operation, flags) : print(operation.id));
  });
}

function needsConfirmation(command: BulkCommand, filter: ExecutionFilter, { yes, from }: BulkFlags): boolean {
  const isDestructive: Record<BulkCommand, boolean> = {
    retryAll: Object.keys(filter).length === 0,
    resumeAll: false,
    cancelAll: true,
    upgradeAll: from !== undefined,
    erase: true,
  };
  return isDestructive[command] && !yes;
}

/** Throws unless the answer is yes. The filter that it returns leaves out what was created after the count. */
async function confirmed(filter: ExecutionFilter, dryRun: BulkOperation): Promise<ExecutionFilter> {
  if (dryRun.total > 0) {
    const task = describeTask(dryRun);
    if (!process.stdin.isTTY)
      throw new Error(
        `This would ${task}, and there is no terminal to confirm it on. Add --yes to go ahead.`,
      );
    const answer = await ask(`This will ${task}, and cannot be taken back. Go ahead? (y/N) `);
    if (!/^y(es)?$/i.test(answer ?? "")) throw new Error("It was not confirmed, and nothing has changed.");
  }
  const afterCount = toTime(dryRun.createdAt) + 1;
  return {
    ...filter,
    createdBefore: new Date(Math.min(afterCount, toTime(filter.createdBefore ?? afterCount))),
  };
}
