import { readJsonFlag } from "../flags/json-flag.js";
import { type RemoteFlags, withServer } from "../remote/connect.js";
import { print, printJson } from "../terminal/output.js";

export interface SignalFlags extends RemoteFlags {
  readonly decision?: string;
  readonly data?: string;
  readonly node?: string;
  readonly wait?: string;
  readonly idempotencyKey?: string;
}

export async function signal(executionId: string, name: string, flags: SignalFlags): Promise<void> {
  const { decision, node: nodeId, wait: waitId, idempotencyKey } = flags;
  const data = await readJsonFlag("--data", flags.data);
  await withServer(flags, async (client) => {
    const receipt = await client
      .get(executionId)
      .signal(name, { decision, data, nodeId, waitId, idempotencyKey });
    if (flags.json) return printJson(receipt);
    const until = receipt.expiresAt ? ` until ${receipt.expiresAt}` : "";
    await print(
      receipt.outcome === "ACCEPTED"
        ? `Execution ${receipt.executionId} took the signal.`
        : `Execution ${receipt.executionId} is not waiting yet, and keeps the signal${until}.`,
    );
  });
}
