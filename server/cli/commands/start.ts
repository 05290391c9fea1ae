import { MillraceError } from "../../../sdk/model/errors.js";
import type { Tags } from "../../../sdk/model/execution.js";
import type { StartOptions } from "../../../sdk/model/handle.js";
import { readJsonFlag } from "../flags/json-flag.js";
import { withServer } from "../remote/connect.js";
import { announce, type WatchFlags } from "../remote/follow.js";
import { parseName } from "../terminal/wording.js";

export interface StartFlags extends WatchFlags, Omit<StartOptions, "metadata" | "tags"> {
  readonly input?: string;
  readonly tag?: Tags;
}

export async function start(name: string, flags: StartFlags): Promise<void> {
  const { workflowId, namespace } = parseName(name);
  const { idempotencyKey, priority, tag: tags, startAt, ifRunning } = flags;
  const options = { namespace, idempotencyKey, priority, tags, startAt, ifRunning };
  const input = await readJsonFlag("--input", flags.input);
  await withServer(flags, async (client) => {
    const execution = await client.start(workflowId, input, options).catch((error: unknown) => {
      if (error instanceof MillraceError && error.code === "ALREADY_RUNNING")
        error.message += ' "--if-running use" returns that execution, and "--if-running replace" cancels it.';
      throw error;
    });
    await announce(client, execution, flags);
  });
}
