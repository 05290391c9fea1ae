import { MillraceError } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import type { Queries, SharedKey, SharedKeys } from "../../engine/operations.js";
import type { Access, Permission, Role } from "../../graphql/access.js";
import { roleAllows } from "./roles.js";
import type { Grant } from "./tokens.js";

/** `accepted` has the rights of the token's key on each server that accepts that key. */
function demandMaker(accepted: readonly SharedKey[], namespace: string): void {
  const permission: Permission = { action: "createAccessToken", namespace };
  if (accepted.some((key) => roleAllows({ ...key, role: key.role as Role }, permission))) return;
  throw new MillraceError(
    "UNAUTHENTICATED",
    "The access token was made with a key that no running server accepts, or that has lost the right to make it.",
  );
}

/** Checks the key that made a token. Returns the way to check again, unless the key is one of this server's own. */
async function checkMaker(
  { key }: Grant,
  queries: Queries,
  ownKeys: SharedKeys,
): Promise<Access["reauthenticate"]> {
  if (!key) return undefined;
  const own = ownKeys[key.fingerprint];
  const check = async (): Promise<void> =>
    demandMaker(
      own ? [own] : (await queries.sharedKeys()).flatMap((keys) => keys[key.fingerprint] ?? []),
      key.namespace,
    );
  await check();
  return own ? undefined : check;
}

/** The rights of a token's holder. */
export async function grantAccess(grant: Grant, queries: Queries, ownKeys: SharedKeys): Promise<Access> {
  const verdicts = new Map<string, Promise<boolean>>();

  /** `startedBy` proves nothing, since a key, a login or another maker's token may have the same name. */
  const wasStartedByHolder = async ({ id, namespace, workflowId }: ExecutionSummary): Promise<boolean> =>
    workflowId === grant.workflowId &&
    namespace === grant.namespace &&
    (await queries.tokenSubject(id)) === grant.holder;

  /** A retry or resume has the children of its origin, whose `parentId` stays as it was. */
  const coversChildrenOf = async (parent: ExecutionSummary): Promise<boolean> => {
    if (await covers(parent)) return true;
    const successor = parent.continuedAsId === null ? null : await queries.execution(parent.continuedAsId);
    return successor?.originId === parent.id && coversChildrenOf(successor);
  };

  /** A token covers what it names, and the children and successors of all that it covers. */
  const descends = async ({ id, parentId, originId }: ExecutionSummary): Promise<boolean> => {
    const [parent, origin] = await Promise.all([parentId, originId].map((id) => id && queries.execution(id)));
    if (parent && (await coversChildrenOf(parent))) return true;
    if (origin) return origin.continuedAsId === id && covers(origin);
    // One that was started by `continueAsNew` has no origin.
    const granted = grant.executionId;
    if (granted === undefined || id < granted) return false;
    const [firstId, grantedFirstId] = await Promise.all([id, granted].map((each) => queries.firstId(each)));
    return firstId === (grantedFirstId ?? granted);
  };

  const covers = (execution: ExecutionSummary): boolean | Promise<boolean> => {
    if (execution.id === grant.executionId) return true;
    const verdict =
      verdicts.get(execution.id) ??
      wasStartedByHolder(execution).then((isOwn) => isOwn || descends(execution));
    verdicts.set(execution.id, verdict);
    return verdict;
  };

  const allows: Access["allows"] = ({ action, namespace, workflowId, execution, signal }) => {
    if (!execution)
      return action === "start" && workflowId === grant.workflowId && namespace === grant.namespace;
    const granted =
      action === "read" ||
      (action === "cancel" && grant.cancel === true) ||
      (action === "signal" && grant.signals.some((name) => name === signal));
    return granted && covers(execution);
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
    // A token can list only the children and waits of an execution that it covers, and it covers all of those.
    hidesRows: false,
    idempotencyScope: grant.holder,
    tokenSubject: grant.holder,
    allows,
    allowsOrThrows: allows,
    reauthenticate: await checkMaker(grant, queries, ownKeys),
  };
}
