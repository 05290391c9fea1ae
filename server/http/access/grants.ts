import type { ExecutionSummary } from "../../../sdk/client/model.js";
import type { Queries } from "../../engine/operations.js";
import type { Access } from "../../graphql/access.js";
import type { Grant } from "./tokens.js";

/** The rights of a token's holder. */
export function grantAccess(grant: Grant, queries: Queries): Access {
  const verdicts = new Map<string, Promise<boolean>>();

  const isNamed = ({ id, namespace, workflowId, startedBy }: ExecutionSummary): boolean =>
    id === grant.executionId ||
    (workflowId === grant.workflowId && namespace === grant.namespace && startedBy === grant.sub);

  /** A token covers what it names, and the children and successors of all that it covers. */
  const descends = async ({ id, parentId, originId }: ExecutionSummary): Promise<boolean> => {
    const [parent, origin] = await Promise.all([parentId, originId].map((id) => id && queries.execution(id)));
    if (parent && (await covers(parent))) return true;
    return origin ? origin.continuedAsId === id && covers(origin) : false;
  };

  const covers = (execution: ExecutionSummary): boolean | Promise<boolean> => {
    if (isNamed(execution)) return true;
    const verdict = verdicts.get(execution.id) ?? descends(execution);
    verdicts.set(execution.id, verdict);
    return verdict;
  };

  return {
    viewer: {
      name: grant.sub,
      role: null,
      namespaces: grant.namespace === undefined ? null : [grant.namespace],
      outputs: grant.outputs,
      stacks: grant.stacks,
      expiresAt: new Date(grant.exp * 1000).toISOString(),
    },
    allows({ action, namespace, workflowId, execution, signal }) {
      if (!execution)
        return action === "start" && workflowId === grant.workflowId && namespace === grant.namespace;
      const granted =
        action === "read" || (action === "signal" && grant.signals.some((name) => name === signal));
      return granted && covers(execution);
    },
  };
}
