import type { Database } from "../../store/database.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { lockKeys, writeKeys } from "../../store/keys.js";

/** For a locked execution whose undo begins. It holds its key again, unless another does, whose id is then returned. */
export async function holdKeyAgain(
  tx: Database,
  { id, keyId }: ExecutionDetail,
): Promise<string | undefined> {
  const [key] = (await lockKeys(tx, keyId === null ? [] : [keyId])).values();
  if (!key || key.holders.some((holder) => holder.id === id)) return undefined;
  if (key.holders.length === 0)
    await writeKeys(tx, [{ id: key.id, executionId: key.latestId ?? id, earlierId: id }]);
  return key.holders[0]?.id;
}
