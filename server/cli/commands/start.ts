import { readJsonFlag } from "../flags/json-flag.js";
import { withServer } from "../remote/connect.js";
import { announce, type WatchFlags } from "../remote/follow.js";
import { parseName } from "../terminal/wording.js";

export interface StartFlags extends WatchFlags {
  readonly input?: string;
  readonly idempotencyKey?: string;
  readonly priority?: number;
}

export async function start(name: string, flags: StartFlags): Promise<void> {
  const { workflowId, namespace } = parseName(name);
  const { idempotencyKey, priority } = flags;
  const input = await readJsonFlag("--input", flags.input);
  await withServer(flags, async (client) =>
    announce(client, await client.start(workflowId, input, { namespace, idempotencyKey, priority }), flags),
  );
}
