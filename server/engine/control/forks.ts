import type { JsonText } from "../../../sdk/format/json.js";
import type { Plan } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { insertCommands } from "../../store/commands.js";
import { type Database, transaction } from "../../store/database.js";
import { requestCancel } from "../../store/endings.js";
import type { ExecutionDetail } from "../../store/executions.js";
import { linkForks, listLiveForks, lockExecutions, markStalled } from "../../store/forks.js";
import { insertExecutions, type NewExecution } from "../../store/insert-executions.js";
import type { Fork } from "../../store/schema.js";
import type { CompiledWorkflow } from "../catalog/program.js";
import { commandRows } from "../command-record.js";
import type { Core } from "../core.js";
import type { NodeHead } from "../journal/head.js";
import type { Sender } from "../operations.js";
import { requireExecution, requireNode } from "../refusals.js";
import { summaryOf } from "../views/executions.js";
import { ancestorIdsOf, failedAncestors } from "./ancestors.js";
import { seeCancelled } from "./cancel.js";
import { forkRefusal } from "./fork-rules.js";
import type { Gate } from "./gate.js";
import { passOn, readHeadsOf, type Succession } from "./inheritance.js";
import { blankExecution, checkedExecution, requireCurrent } from "./new-execution.js";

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
  readonly program: CompiledWorkflow;
  readonly heir: NewExecution;
  readonly isLimited: boolean;
}

/** Whether it has yet to end, or awaits a resume. */
function isUnfinished({ endedAt, status, continuedAs }: ExecutionDetail): boolean {
  return endedAt === null || (status === "ABORTED" && continuedAs === null);
}

/** `isAwaited` says that a parent wants the outcome, so that even a restart takes the origin's place. */
async function draft(core: Core, order: ForkOrder, isAwaited = false): Promise<Draft> {
  const { origin, fork, parentId } = order;
  const started = await core.catalog.program(origin.definitionId);
  const isAfresh = fork.kind === "restart" && fork.node === undefined;
  const program = isAfresh ? await requireCurrent(core, origin.namespace, origin.workflowId) : started;
  let heir: NewExecution;
  if (isAfresh) {
    const stored = await core.reads.withInput(origin.id);
    if (!stored) throw unknownExecution(origin.id);
    heir = await checkedExecution(core, program, stored.inputOmitted ? undefined : stored.input);
  } else {
    const { concurrencyKey, concurrencyLimit, inputOmitted } = origin;
    heir = {
      ...blankExecution(core, program, ORIGINS_INPUT),
      concurrencyKey,
      concurrencyLimit,
      inputOmitted,
    };
  }
  const { priority, metadata, depth, startedBy, tokenSubject } = origin;
  Object.assign(heir, { priority, metadata, depth, startedBy, tokenSubject });
  Object.assign(heir, { fork, originId: origin.id, inherited: null });
  if (fork.kind !== "restart" || isAwaited) {
    heir.firstId = origin.firstId ?? origin.id;
    heir.parentId = parentId ?? origin.parentId;
  }
  if (heir.parentId !== null)
    heir.ancestorIds = await ancestorIdsOf(core, program, await core.reads.detail(heir.parentId));
  const isLimited = heir.parentId === null ? core.admission.applies(program) : heir.concurrencyKey !== null;
  return { ...order, id: origin.id, program: started, heir, isLimited };
}

function stallsAfter(origin: ExecutionDetail, heads: readonly NodeHead[]): number {
  const hasProgressed = heads.some(({ head }) => (head.attemptedAt ?? 0) > (origin.inherited ?? 0));
  return hasProgressed || origin.originId === null ? 1 : origin.stalls + 1;
}

/** The checks, the new rows and the request to cancel live origins. Gives a refusal for each draft that has one. */
async function carryOut(
  tx: Database,
  gate: Gate | undefined,
  drafts: readonly Draft[],
): Promise<(MillraceError | undefined)[]> {
  const ids = drafts.map(({ id }) => id);
  const parentIds = drafts.flatMap(({ parentId }) => parentId ?? []);
  const locked = new Map((await lockExecutions(tx, [...ids, ...parentIds])).map((row) => [row.id, row]));
  const liveForks = await listLiveForks(tx, ids);
  const allHeads = await readHeadsOf(tx, drafts);
  for (const { id, heir } of drafts) {
    const origin = locked.get(id);
    const holdsSlot = origin && isUnfinished(origin) && (origin.queuedFor === null || origin.inheritsSlot);
    // No other execution with that key may get in between the two.
    if (holdsSlot && heir.concurrencyKey !== null && heir.concurrencyKey === origin.concurrencyKey)
      heir.inheritsSlot = true;
  }
  await gate?.prepare(drafts.map(({ heir }) => heir));
  const successions: (Succession & { heir: NewExecution })[] = [];
  const stalled: string[] = [];
  const refusals = drafts.map(({ id, fork, program, heir, parentId, isAutomatic, isLimited }, index) => {
    const origin = locked.get(id);
    const heads = allHeads[index] as NodeHead[];
    if (!origin) return unknownExecution(id);
    if (parentId !== undefined && locked.get(parentId)?.endedAt !== null)
      return new MillraceError("NOT_FOUND", `Its parent, ${parentId}, has ended.`);
    const refusal = forkRefusal({
      fork,
      origin,
      continues: heir.firstId !== null,
      program,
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
    if (!noRoom) successions.push({ heir, origin, program, heads });
    return noRoom;
  });
  if (stalled.length > 0) await markStalled(tx, stalled, MAX_STALLS);
  if (successions.length === 0) return refusals;
  // A restart gives up an aborted origin, which would otherwise go on awaiting a resume that repeats its work.
  const stopped = successions.filter(
    ({ origin, heir }) => origin.endedAt === null || heir.fork?.kind === "restart",
  );
  if (stopped.length > 0)
    await requestCancel(
      tx,
      stopped.map(({ origin }) => origin.id),
    );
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
  );
  return refusals;
}

type Refusals = (MillraceError | undefined)[];

/** `finish` runs in the same transaction, and undoes it by throwing. */
async function apply(
  core: Core,
  drafts: readonly Draft[],
  finish?: (tx: Database, refusals: Refusals) => Promise<void>,
): Promise<Refusals> {
  const write = async (tx: Database, gate?: Gate): Promise<Refusals> => {
    const refusals = await carryOut(tx, gate, drafts);
    await finish?.(tx, refusals);
    return refusals;
  };
  const isLimited = drafts.some((each) => each.isLimited);
  const refusals = await (isLimited ? core.admission.atGate(write) : transaction(core.db, write));
  core.worker.seekWork();
  core.changes.announceWork();
  for (const [index, { id, heir }] of drafts.entries()) {
    core.changes.announce(id, true);
    if (!refusals[index]) core.changes.announce(heir.id, false);
    // It may be what those who hold the slots are waiting for.
    if ((heir.ancestorIds || heir.inheritsSlot) && heir.queuedFor !== null)
      void core.admission.rounds.request();
  }
  return refusals;
}

/** Restart, retry and resume are this one operation: a new execution with its origin's journal, less some nodes. */
export async function forkAll(
  core: Core,
  orders: readonly ForkOrder[],
): Promise<(NewExecution | MillraceError)[]> {
  const drafts = await Promise.all(orders.map((order) => draft(core, order)));
  const refusals = await apply(core, drafts);
  return drafts.map(({ heir }, index) => refusals[index] ?? heir);
}

interface ForkCommand {
  readonly name: "restart" | "retryNode" | "resume";
  readonly sender: Sender | undefined;
  /** Its arguments, for the record of commands. */
  readonly details: object;
  forkOf(origin: ExecutionDetail, plan: Plan): Fork;
}

/** A caller's fork. The ancestors that failed because of this execution are retried with it, all or none. */
async function forkOne(
  core: Core,
  id: string,
  { name, sender, details, forkOf }: ForkCommand,
): Promise<ExecutionSummary> {
  const origin = await core.reads.detail(id);
  if (!origin) throw unknownExecution(id);
  const fork = forkOf(origin, (await core.catalog.program(origin.definitionId)).plan);
  const ancestors = await failedAncestors(core, origin);
  const isAwaited =
    ancestors.length > 0 || (origin.parentId !== null && isUnfinished(origin) && !origin.cancelRequested);
  const drafts = await Promise.all([
    draft(core, { origin, fork }, isAwaited),
    ...ancestors.map((ancestor) => draft(core, { origin: ancestor, fork: { kind: "retry" } })),
  ]);
  for (const [index, { heir }] of drafts.entries())
    heir.parentId = drafts[index + 1]?.heir.id ?? heir.parentId;
  await apply(core, drafts, async (tx, refusals) => {
    const refusal = refusals.find(Boolean);
    if (refusal) throw refusal;
    const commands = drafts.flatMap(({ origin: target, heir }) =>
      target === origin
        ? commandRows(core, sender, name, target, { ...details, createdId: heir.id })
        : commandRows(core, sender, "retryNode", target, { withChildId: id, createdId: heir.id }),
    );
    await insertCommands(tx, commands);
  });
  const stopping = drafts.filter(
    (each) => each.origin.endedAt === null || (each.fork.kind === "restart" && isUnfinished(each.origin)),
  );
  if (stopping.length > 0)
    await seeCancelled(
      core,
      stopping.map((each) => each.id),
    );
  return summaryOf(await requireExecution(core, drafts[0].heir.id));
}

export function restart(
  core: Core,
  id: string,
  fromNodeId?: string,
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOne(core, id, {
    name: "restart",
    sender,
    details: { fromNodeId },
    forkOf: (_, plan) => ({
      kind: "restart",
      node: fromNodeId === undefined ? undefined : requireNode(plan, fromNodeId).index,
    }),
  });
}

export function retryNode(
  core: Core,
  id: string,
  nodeId: string,
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOne(core, id, {
    name: "retryNode",
    sender,
    details: { nodeId },
    forkOf: (_, plan) => ({ kind: "retry", node: requireNode(plan, nodeId).index }),
  });
}

export function resume(
  core: Core,
  id: string,
  onStartedVersion?: boolean,
  sender?: Sender,
): Promise<ExecutionSummary> {
  return forkOne(core, id, {
    name: "resume",
    sender,
    details: { onStartedVersion },
    forkOf({ namespace, workflowId, version, status, continuedAs }) {
      const current = core.catalog.current(namespace, workflowId)?.version;
      if (status === "ABORTED" && continuedAs === null && current !== version && !onStartedVersion) {
        const message = `Workflow ${quote(workflowId)} has changed from version ${version} to ${current} since this started. Resume with onStartedVersion, or restart.`;
        throw new MillraceError("DEFINITION_CHANGED", message);
      }
      return { kind: "resume" };
    },
  });
}
