import type { KeySignalReceipt } from "../../../sdk/model/execution.js";
import { readJsonFlag } from "../flags/json-flag.js";
import { withServer } from "../remote/connect.js";
import { keyHandle, type TargetFlags } from "../remote/target.js";
import { print, printJson } from "../terminal/output.js";

export interface SignalFlags extends TargetFlags {
  readonly decision?: string;
  readonly data?: string;
  readonly node?: string;
  readonly wait?: string;
  readonly idempotencyKey?: string;
  readonly keepFor?: number;
}

export async function signal(target: string, name: string, flags: SignalFlags): Promise<void> {
  const { decision, node: nodeId, wait: waitId, idempotencyKey, byKey, keepFor } = flags;
  if (keepFor !== undefined && byKey === undefined) throw new Error("--keep-for needs --by-key.");
  const options = {
    decision,
    data: await readJsonFlag("--data", flags.data),
    nodeId,
    waitId,
    idempotencyKey,
  };
  await withServer(flags, async (client) => {
    const receipt = await (byKey === undefined
      ? client.get(target).signal(name, options)
      : keyHandle(client, byKey, target).signal(name, { ...options, keepFor }));
    await (flags.json ? printJson(receipt) : print(describeReceipt(receipt)));
  });
}

function describeReceipt({ outcome, executionId, expiresAt }: KeySignalReceipt): string {
  const until = expiresAt ? ` until ${expiresAt}` : "";
  if (executionId === null) return `The key has no execution yet. The signal is kept for its first${until}.`;
  return outcome === "ACCEPTED"
    ? `Execution ${executionId} took the signal.`
    : `Execution ${executionId} is not waiting yet, and keeps the signal${until}.`;
}
