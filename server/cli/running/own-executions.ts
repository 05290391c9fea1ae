import type { Operations } from "../../engine/operations.js";

/**
 * Whether an execution is the one that `run` started, a successor of it, or a descendant of either. The database may
 * be shared, and so hold unrelated ones.
 */
export async function belongsTo(
  operations: Operations,
  rootId: string,
  executionId: string,
): Promise<boolean> {
  const parentId = (await operations.execution(executionId))?.parentId;
  return parentId
    ? belongsTo(operations, rootId, parentId)
    : (await operations.firstId(executionId)) === rootId;
}
