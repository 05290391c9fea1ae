import { quote } from "../../../sdk/format/problem.js";
import type { StartRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { Transaction } from "../../../sdk/model/transaction.js";
import { listKeptSignals } from "../../store/carried-signals.js";
import type { NewExecution } from "../../store/insert-executions.js";
import { type InTheWay, insertInTransaction, lockKeysOf } from "../../store/user-starts.js";
import type { UserTransaction } from "../../store/user-transaction.js";
import { latestOf } from "../base/executions.js";
import type { Services } from "../base/services.js";
import { alreadyRunning } from "../keys/holders.js";
import { findEarlier } from "./debounce.js";
import { type PrepareDeps, prepareStart } from "./prepare-start.js";

// The whole database has room for only some thousands of locks.
const MAX_LOCKS = 2000;

type Deps = PrepareDeps & Pick<Services, "db" | "reads" | "transactions" | "wakeups">;

/** Reads on the engine's own connection, which sees what has been committed since the user's snapshot. */
async function look(
  deps: Deps,
  execution: NewExecution,
): Promise<{ inTheWay: InTheWay | null; latestId: string | null }> {
  const { holders: [holder] = [], latestId = null } =
    execution.keyId === null ? {} : await deps.reads.key(execution.keyId);
  const earlierId = (await findEarlier(deps, execution))?.id ?? null;
  const holderId = holder ? (await latestOf(deps, holder.id)).id : null;
  return { inTheWay: (earlierId ?? holderId) === null ? null : { earlierId, holderId }, latestId };
}

async function insert(
  deps: Deps,
  transaction: UserTransaction,
  execution: NewExecution,
): Promise<InTheWay | null> {
  const { idempotencyKey, keyId } = execution;
  const ownLocks = [idempotencyKey, keyId].filter((key) => key !== null).length;
  // Once the transaction has committed, it goes to admission like any start whose time has come.
  const delayed: NewExecution = { ...execution, awaits: "time" };
  if (ownLocks === 0) return insertInTransaction(transaction, delayed);
  // A start that makes nothing should keep no lock until the transaction ends.
  const before = await look(deps, execution);
  if (before.inTheWay) return before.inTheWay;
  const locks = await lockKeysOf(transaction, execution);
  if (locks > MAX_LOCKS)
    throw new MillraceError(
      "LIMIT_REACHED",
      `The starts in one transaction can have ${MAX_LOCKS} keys and idempotency keys in all. Use several transactions.`,
    );
  const { inTheWay, latestId } = await look(deps, execution);
  if (inTheWay) return inTheWay;
  const hasKeptSignals =
    keyId !== null && (await listKeptSignals(deps.db, keyId, deps.clock.now())).length > 0;
  const seen = { latestId, hasOthers: locks > ownLocks };
  return insertInTransaction(transaction, hasKeptSignals ? { ...delayed, awaits: "key" } : delayed, seen);
}

export async function startInTransaction(
  deps: Deps,
  request: StartRequest,
  transaction: Transaction,
): Promise<string> {
  const [{ workflowId }, execution] = await prepareStart(deps, request);
  if (execution.debounceId !== null || request.ifRunning === "replace") {
    const what =
      execution.debounceId === null ? 'ifRunning: "replace"' : `The debounce of ${quote(workflowId)}`;
    throw new MillraceError(
      "BAD_INPUT",
      `${what} changes another execution, and so cannot be used in a transaction.`,
    );
  }
  const inTheWay = await insert(deps, await deps.transactions.enter(transaction), execution);
  if (!inTheWay) return execution.id;
  const { earlierId, holderId } = inTheWay;
  if (earlierId === null && request.ifRunning !== "use") throw alreadyRunning(workflowId, holderId as string);
  return earlierId ?? (holderId as string);
}
