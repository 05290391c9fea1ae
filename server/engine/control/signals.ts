import { setTimeout as sleep } from "node:timers/promises";
import { type Json, parseJson } from "../../../sdk/format/json.js";
import { didYouMean, oneOf, quote } from "../../../sdk/format/problem.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import { MillraceError, unknownExecution } from "../../../sdk/model/errors.js";
import type { SignalReceipt } from "../../../sdk/model/execution.js";
import type { ExecutionRow } from "../../store/executions.js";
import { readSignalScene, sendMail } from "../../store/inbox.js";
import type { CompiledWorkflow, SignalNode } from "../catalog/program.js";
import { commandRows } from "../command-record.js";
import type { Core } from "../core.js";
import { type NodeHead, parseHeads } from "../journal/head.js";
import { pairKeptSignals } from "../kept-signals.js";
import type { Sender } from "../operations.js";
import { isId } from "../reads.js";
import { requireJson, requireNode } from "../refusals.js";
import { toDateTime } from "../time.js";
import { digestOfKey, lackingCode, parseWith } from "./caller-data.js";
import { aimSignal, keepingOf, notWaiting } from "./signal-rules.js";
import { latestOf } from "./succession.js";

const LOOK_AGAIN_MS = 25;
const LONGEST_WAIT_MS = 20_000;
const MAX_DECISION_LENGTH = 256;

function nodesFor(program: CompiledWorkflow, { name, nodeId }: SignalRequest): SignalNode[] {
  const named = nodeId === undefined ? undefined : requireNode(program.plan, nodeId);
  const nodes = program.signalNodes.filter(
    ({ node, signal }) => signal.name === name && (named ?? node) === node,
  );
  if (nodes.length > 0) return nodes;
  const subject = named ? `Node ${quote(named.id)}` : `Workflow ${quote(program.workflowId)}`;
  const hint = didYouMean(
    name,
    program.signalNodes.map(({ signal }) => signal.name).filter((known) => known !== name),
  );
  throw notWaiting(`${subject} waits for no signal named ${quote(name)}${hint || "."}`);
}

/** The decision as the node spells it. */
function requireDecision({ node, signal: { decisions } }: SignalNode, decision: string): string {
  const allowed = decisions
    ? decisions.find((known) => known.toLowerCase() === decision.toLowerCase())
    : decision;
  if (allowed && allowed.length <= MAX_DECISION_LENGTH)
    return decisions?.includes(decision) ? decision : allowed;
  const expected = decisions ? oneOf(decisions.map(quote)) : `1 to ${MAX_DECISION_LENGTH} characters`;
  const message = `Node ${quote(node.id)} does not allow the decision ${quote(decision)}; expected ${expected}.`;
  throw new MillraceError("BAD_INPUT", message, { problems: [{ message, path: "decision" }] });
}

async function requireData(
  core: Core,
  program: CompiledWorkflow,
  { name, data }: SignalRequest,
): Promise<Json> {
  const { maxMessageBytes } = core.settings;
  const what = "The signal's data";
  const text = data === undefined ? undefined : requireJson(what, data, maxMessageBytes);
  if (!Object.hasOwn(program.schemas.signals, name)) return text === undefined ? null : parseJson(text);
  const schema = program.code?.signalSchemas.get(name);
  if (!schema) throw lackingCode(program);
  return parseJson(await parseWith(schema, what, text, maxMessageBytes));
}

function receiptOf(
  execution: ExecutionRow,
  mail: { subject: string | null; expiresAt: number | null },
): SignalReceipt {
  // The time of a signal for an aborted execution does not run until it is resumed.
  const expiresAt = execution.status === "ABORTED" ? null : toDateTime(mail.expiresAt);
  return { outcome: mail.subject === null ? "QUEUED" : "ACCEPTED", executionId: execution.id, expiresAt };
}

/** Pauses before another look, or refuses if that has gone on for too long. */
type Patience = (reason: string) => Promise<void>;

function patience(): Patience {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  return async (reason) => {
    if (performance.now() > deadline) throw new MillraceError("UNAVAILABLE", `${reason} Try again.`);
    await sleep(LOOK_AGAIN_MS);
  };
}

/** Gives nothing if the signal has to be thought about again, as when another sender got in first. */
async function trySignal(
  core: Core,
  request: SignalRequest,
  sender: Sender | undefined,
  waitBecause: Patience,
): Promise<SignalReceipt | undefined> {
  const execution = await latestOf(core, request.executionId);
  // A fork has its origin's waits only once that has stopped.
  if (execution.inherited === null) {
    await waitBecause("This execution's origin has not stopped yet.");
    return undefined;
  }
  const program = await core.catalog.program(execution.definitionId);
  const nodes = nodesFor(program, request);
  if (execution.status === "WAITING") core.worker.summon(execution.id);
  const idempotencyKey = digestOfKey(request.idempotencyKey ?? request.requestId);
  const scene = await readSignalScene(core.db, {
    executionId: execution.id,
    nodes: nodes.map(({ node }) => node.index),
    waitId: request.waitId !== undefined && isId(request.waitId) ? request.waitId : null,
    idempotencyKey,
  });
  if (!scene) throw unknownExecution(execution.id);
  const sentAt = core.clock.now();
  const { earlier } = scene;
  if (earlier) {
    const isOverdue =
      !earlier.taken && (earlier.expiresAt ?? Number.POSITIVE_INFINITY) <= (execution.endedAt ?? sentAt);
    if (!isOverdue) return receiptOf(execution, earlier);
    // Only the execution's owner knows whether a wait took it at the last moment.
    if (execution.endedAt === null) {
      await waitBecause("An earlier signal with this key has expired, and no worker has dropped it yet.");
      return undefined;
    }
  }
  if (!scene.takesSignals) {
    const now = await latestOf(core, execution.id);
    if (now.id !== execution.id) return undefined;
    throw notWaiting(
      `Execution ${execution.id} ${now.endedAt === null ? "is being cancelled" : `has ended ${now.status}`}.`,
    );
  }
  const { plan } = program;
  const readHeads = async (): Promise<NodeHead[]> =>
    parseHeads(
      plan.nodes,
      await core.reads.heads({ executionId: execution.id, nodeCount: plan.nodes.length }),
    );
  const aim = await aimSignal({
    request,
    scene,
    nodes,
    signalNodes: program.signalNodes,
    now: sentAt,
    readHeads,
  });
  const decision = requireDecision(aim.target, request.decision ?? "approve");
  const mail = {
    executionId: execution.id,
    number: scene.mail + 1,
    kind: "signal" as const,
    node: aim.target.node.index,
    subject: aim.waitId,
    content: { decision, data: await requireData(core, program, request), by: request.by ?? null },
    idempotencyKey,
    sentAt,
    ...keepingOf(aim, request, execution.status, sentAt),
  };
  const receipt = receiptOf(execution, mail);
  const { executionId: id, name, nodeId, waitId } = request;
  const details = { name, decision: request.decision, nodeId, waitId, outcome: receipt.outcome };
  const [command] = commandRows(core, sender, "signal", { id, namespace: execution.namespace }, details);
  if (!(await sendMail(core.db, mail, command))) return undefined;
  core.worker.deliver(execution.id, mail);
  core.changes.announce(execution.id, false);
  return receipt;
}

/**
 * An engine's senders to one execution take turns, or a crowd of them would each lose to all the others. That is
 * only for speed: `sendMail` decides who wins.
 */
async function inTurn<Result>(
  { signalTurns }: Core,
  executionId: string,
  attempt: () => Promise<Result | undefined>,
): Promise<Result> {
  const persist = async (): Promise<Result> => {
    for (;;) {
      const result = await attempt();
      if (result !== undefined) return result;
    }
  };
  const turn = (signalTurns.get(executionId) ?? Promise.resolve()).then(persist, persist);
  signalTurns.set(executionId, turn);
  try {
    return await turn;
  } finally {
    if (signalTurns.get(executionId) === turn) signalTurns.delete(executionId);
  }
}

export function signal(core: Core, request: SignalRequest, sender?: Sender): Promise<SignalReceipt> {
  const waitBecause = patience();
  return inTurn(core, request.executionId, () => trySignal(core, request, sender, waitBecause));
}

/** The time-out is one more sender, so of it and any racing signals exactly one wins. */
export async function expireWait(
  core: Core,
  executionId: string,
  node: number,
  waitId: string,
): Promise<void> {
  const { db, clock } = core;
  await inTurn(core, executionId, async () => {
    const scene = await readSignalScene(db, { executionId, nodes: [node], waitId, idempotencyKey: null });
    const [state] = scene?.nodes ?? [];
    if (!scene?.takesSignals || !state?.hasNamedWait) return false;
    if ([...pairKeptSignals(state.kept, state.waits).keys()].some(({ id }) => id === waitId)) return false;
    const nothing = { content: null, idempotencyKey: null, expiresAt: null, keepMs: null };
    const mail = {
      executionId,
      number: scene.mail + 1,
      kind: "timeout" as const,
      node,
      subject: waitId,
      sentAt: clock.now(),
    };
    return (await sendMail(db, { ...mail, ...nothing })) || undefined;
  });
}
