import type { Client } from "../../../sdk/client/client.js";
import type { ExecutionHandle } from "../../../sdk/model/handle.js";
import type { KeyHandle } from "../../../sdk/model/key-handle.js";
import { parseName } from "../terminal/wording.js";
import { type RemoteFlags, withServer } from "./connect.js";

export interface TargetFlags extends RemoteFlags {
  /** A workflow. With it, a command's first argument is one of that workflow's keys, and not an execution's id. */
  readonly byKey?: string;
}

export function keyHandle(client: Client, workflow: string, key: string): KeyHandle {
  const { workflowId, namespace } = parseName(workflow);
  return client.byKey(workflowId, key, { namespace });
}

/** Calls `work` with the execution that a command names. A key is looked up once, so all of `work` is about one execution. */
export function withExecution(
  idOrKey: string,
  flags: TargetFlags,
  work: (execution: ExecutionHandle, client: Client) => Promise<void>,
): Promise<void> {
  return withServer(flags, async (client) => {
    const id =
      flags.byKey === undefined ? idOrKey : (await keyHandle(client, flags.byKey, idOrKey).summary()).id;
    await work(client.get(id), client);
  });
}
