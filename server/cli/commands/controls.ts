import { type RemoteFlags, withServer } from "../remote/connect.js";
import { announce, type WatchFlags } from "../remote/follow.js";
import { print, printJson } from "../terminal/output.js";

export function retry(executionId: string, nodeId: string | undefined, flags: WatchFlags): Promise<void> {
  return withServer(flags, async (client) => {
    const execution = client.get(executionId);
    const failed = nodeId ?? (await execution.summary()).error?.nodeId;
    if (!failed)
      throw new Error(`No node failed this execution. Name one: millrace retry ${executionId} NODE`);
    await announce(client, await execution.retryNode(failed), flags);
  });
}

export function restart(executionId: string, flags: WatchFlags & { readonly from?: string }): Promise<void> {
  return withServer(flags, async (client) =>
    announce(client, await client.get(executionId).restart(flags.from), flags),
  );
}

export function upgrade(executionId: string, flags: WatchFlags & { readonly from?: string }): Promise<void> {
  return withServer(flags, async (client) => {
    const execution = await client.get(executionId).upgrade({ from: flags.from });
    if (flags.watch || flags.json) return announce(client, execution, flags);
    await print(`Execution ${execution.id} is on version ${(await execution.summary()).version}.`);
  });
}

export function cancel(executionId: string, flags: RemoteFlags): Promise<void> {
  return withServer(flags, async (client) => {
    const execution = await client.get(executionId).cancel();
    await (flags.json ? printJson(execution) : print(`Execution ${execution.id} is ${execution.status}.`));
  });
}
