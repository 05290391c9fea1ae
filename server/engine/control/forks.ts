import { MillraceError } from "../../../sdk/client/errors.js";
import type { ExecutionSummary } from "../../../sdk/client/model.js";
import type { JsonText } from "../../../sdk/format/json.js";
import type { Plan } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import { type Database, transaction } from "../../store/database.js";
import { requestCancel } from "../../store/endings.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { linkForks, listLiveForks, lockExecutions, markStalled } from "../../store/forks.js";
import { insertExecutions, type NewExecution } from "../../store/insert-executions.js";
import type { Fork } from "../../store/schema.js";
import type { Core } from "../core.js";
import type { NodeHead } from "../journal/head.js";
import { requireExecution, requireNode, unknownExecution } from "../refusals.js";
import { summaryOf } from "../views/executions.js";
import { seeCancelled } from "./cancel.js";
import { forkRefusal } from "./fork-rules.js";
import type { Gate } from "./gate.js";
import { passOn, readHeadsOf, type Succession } from "./inheritance.js";
import { applyConcurrency, blankExecution, checkedExecution, requireCurrent } from "./new-execution.js";

/** An execution that is aborted so often in a row, with no progress, is not resumed unless somebody asks. */
export const MAX_STALLS = 5;

// `linkForks` replaces it inside the database, so that a large input is not read and sent back.
const ORIGINS_INPUT = "" as JsonText;

export interface ForkOrder {
  readonly origin: ExecutionDetail;
  readonly fork: Fork;
  /** The engine asked, not a caller, so it queues rather than being refused a slot. */
  readonly isAutomatic?: boolean;
  /** The parent that a child goes on under, if not its own. */
  readonly parentId?: string;
}

interface Draft extends ForkOrder {
  readonly id: string;
  /** The origin's. */
  readonly plan: Plan;
  readonly heir: NewExecution;
  readonly isLimited: boolean;
}

async function draft(core: Core, order: ForkOrder): Promise<Draft> {
  const { origin, fork } = order;
  const started = await core.catalog.program(origin.definitionId);
  const isAfresh = fork.kind === "restart" && fork.node === undefined;
  const program = isAfresh ? await requireCurrent(core, origin.namespace, origin.workflowId) : started;
  let heir: NewExecution;
  if (isAfresh) {
    const stored = await core.reads.withInput(origin.id);
    if (!stored) throw unknownExecution(origin.id);
    heir = await checkedExecution(core, program, stored.input);
    applyConcurrency(program, heir);
  } else {
    const { concurrencyKey, concurrencyLimit } = origin;
    heir = { ...blankExecution(core, program, ORIGINS_INPUT), concurrencyKey, concurrencyLimit };
  }
  const { priority, metadata, depth, startedBy, tokenSubject } = origin;
  Object.assign(heir, { priority, metadata, depth, startedBy, tokenSubject });
  Object.assign(heir, { fork, originId: origin.id, inherited: null });
  if (fork.kind !== "restart") {
    heir.firstId = origin.firstId ?? origin.id;
    heir.parentId = order.parentId ?? origin.parentId;
  }
  const isLimited = heir.parentId === null && core.admission.applies(program);
  return { ...order, id: origin.id, plan: started.plan, heir, isLimited };
}

function stallsAfter(origin: ExecutionDetail, heads: readonly NodeHead[]): number {
  const hasProgressed = heads.some(({ head }) => (head.attemptedAt ?? 0) > (origin.inherited ?? 0));
  return hasProgressed || origin.originId === null ? 1 : origin.stalls + 1;
}

/** The checks, the new rows and the request to cancel live origins. Gives a refusal for each draft that has one. */
async function carryOut(
  core: Core,
  tx: Database,
  gate: Gate | undefined,
  drafts: readonly Draft[],
): Promise<(MillraceError | undefined)[]> {
  const ids = drafts.map(({ id }) => id);
  const parentIds = drafts.flatMap(({ parentId }) => parentId ?? []);
  const locked = new Map((await lockExecutions(tx, [...ids, ...parentIds])).map((row) => [row.id, row]));
  const liveForks = await listLiveForks(tx, ids);
  const allHeads = await readHeadsOf(tx, drafts);
  await gate?.prepare(drafts.map(({ heir }) => heir));
  const successions: (Succession & { heir: NewExecution })[] = [];
  const stalled: string[] = [];
  const refusals = drafts.map(({ id, fork, plan, heir, parentId, isAutomatic, isLimited }, index) => {
    const origin = locked.get(id);
    const heads = allHeads[index] as NodeHead[];
    if (!origin) return unknownExecution(id);
    if (parentId !== undefined && locked.get(parentId)?.endedAt !== null)
      return new MillraceError("NOT_FOUND", `Its parent, ${parentId}, has ended.`);
    const refusal = forkRefusal({
      fork,
      origin,
      plan,
      heads,
      liveForks: liveForks.filter((live) => live.originId === id),
    });
    if (refusal) return refusal;
    if (isAutomatic && fork.kind === "resume") heir.stalls = stallsAfter(origin, heads);
    if (heir.stalls >= MAX_STALLS) {
      stalled.push(id);
      return new MillraceError(
        "LIMIT_REACHED",
        `It was aborted ${MAX_STALLS} times in a row with no progress.`,
      );
    }
    // An origin that is still going holds a slot that it is about to give up.
    const noRoom = isLimited ? gate?.place(heir, isAutomatic === true || origin.endedAt === null) : undefined;
    if (!noRoom) successions.push({ heir, origin, plan, heads });
    return noRoom;
  });
  if (stalled.length > 0) await markStalled(tx, stalled, MAX_STALLS);
  if (successions.length === 0) return refusals;
  await insertExecutions(
    tx,
    successions.map(({ heir }) => heir),
  );
  await linkForks(
    tx,
    successions.map(({ heir }) => heir.id),
  );
  await passOn(
    tx,
    successions.filter(({ origin }) => origin.endedAt !== null),
    core.clock.now(),
  );
  const live = successions.filter(({ origin }) => origin.endedAt === null).map(({ origin }) => origin.id);
  if (live.length > 0) await requestCancel(tx, live);
  return refusals;
}

/** Restart, retry and resume are this one operation: a new execution with its origin's journal, less some nodes. */
export async function forkAll(
  core: Core,
  orders: readonly ForkOrder[],
): Promise<(NewExecution | MillraceError)[]> {
  const drafts = await Promise.all(orders.map((order) => draft(core, order)));
  const refusals = await (drafts.some(({ isLimited }) => isLimited)
    ? core.admission.atGate((tx, gate) => carryOut(core, tx, gate, drafts))
    : transaction(core.db, (tx) => carryOut(core, tx, undefined, drafts)));
  core.worker.seekWork();
  core.changes.announceWork();
  return drafts.map(({ id, heir }, index) => {
    core.changes.announce(id, true);
    if (!refusals[index]) core.changes.announce(heir.id, false);
    return refusals[index] ?? heir;
  });
}

async function forkOne(
  core: Core,
  id: string,
  forkOf: (origin: ExecutionDetail, plan: Plan) => Fork,
): Promise<ExecutionSummary> {
  const origin = await core.reads.detail(id);
  if (!origin) throw unknownExecution(id);
  const fork = forkOf(origin, (await core.catalog.program(origin.definitionId)).plan);
  const [heir] = (await forkAll(core, [{ origin, fork }])) as [NewExecution | MillraceError];
  if (heir instanceof MillraceError) throw heir;
  if (origin.endedAt === null) await seeCancelled(core, [id]);
  return summaryOf(await requireExecution(core, heir.id));
}

export function restart(core: Core, id: string, fromNodeId?: string): Promise<ExecutionSummary> {
  return forkOne(core, id, (_, plan) => ({
    kind: "restart",
    node: fromNodeId === undefined ? undefined : requireNode(plan, fromNodeId).index,
  }));
}

export function retryNode(core: Core, id: string, nodeId: string): Promise<ExecutionSummary> {
  return forkOne(core, id, (_, plan) => ({ kind: "retry", node: requireNode(plan, nodeId).index }));
}

export function resume(core: Core, id: string, onStartedVersion = false): Promise<ExecutionSummary> {
  return forkOne(core, id, ({ namespace, workflowId, version, status, continuedAs }) => {
    const current = core.catalog.current(namespace, workflowId)?.version;
    if (status === "ABORTED" && continuedAs === null && current !== version && !onStartedVersion) {
      const message = `Workflow ${quote(workflowId)} has changed from version ${version} to ${current} since this started. Resume with onStartedVersion, or restart.`;
      throw new MillraceError("DEFINITION_CHANGED", message);
    }
    return { kind: "resume" };
  });
}
