import type { Client } from "../../../sdk/client/client.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import { awaitsResume } from "../../../sdk/model/lifecycle.js";
import { paginate } from "../../../sdk/model/paging.js";
import { withServer } from "../remote/connect.js";
import { announce, type WatchFlags } from "../remote/follow.js";
import { withExecution } from "../remote/target.js";
import { note, oneLine, print, printJson } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

export interface ResumeFlags extends WatchFlags {
  readonly all?: boolean;
  readonly onStartedVersion?: boolean;
}

interface Outcome {
  readonly id: string;
  readonly continuedAsId: string | null;
  readonly refusal: string | null;
}

export function resume(target: string | undefined, flags: ResumeFlags): Promise<void> {
  if (Boolean(target) === Boolean(flags.all)) {
    throw new Error("Give either the id of an aborted execution, or --all.");
  }
  if (target) {
    return withExecution(target, flags, async (execution, client) =>
      announce(client, await execution.resume(flags), flags),
    );
  }
  return withServer(flags, async (client) => {
    const outcomes: Outcome[] = [];
    for (const id of await awaitingResume(client)) outcomes.push(await resumeOne(client, id, flags));
    if (outcomes.some(({ refusal }) => refusal)) process.exitCode = 1;
    if (flags.json) return printJson(outcomes);
    if (outcomes.length === 0) return note("No execution awaits a resume.");
    const rows = outcomes.map(({ id, continuedAsId, refusal }) => [
      id,
      continuedAsId ?? oneLine(`${refusal}`),
    ]);
    await print(formatTable([["ABORTED", "CONTINUED AS"], ...rows]));
  });
}

/** Oldest first. */
async function awaitingResume(client: Client): Promise<string[]> {
  const ids: string[] = [];
  for await (const execution of paginate((page) => client.executions({ ...page, status: ["ABORTED"] }))) {
    if (awaitsResume(execution)) ids.push(execution.id);
  }
  return ids.reverse();
}

/** Returns a refusal instead of throwing it, so that the other executions are still resumed. */
async function resumeOne(client: Client, id: string, flags: ResumeFlags): Promise<Outcome> {
  const execution = client.get(id);
  try {
    return { id, continuedAsId: (await execution.resume(flags)).id, refusal: null };
  } catch (error) {
    if (!(error instanceof MillraceError) || ["UNAVAILABLE", "FORBIDDEN"].includes(error.code)) throw error;
    // It may already have been resumed, along with its parent or by another caller.
    const { continuedAsId } = await execution.summary();
    return { id, continuedAsId, refusal: continuedAsId ? null : error.message };
  }
}
