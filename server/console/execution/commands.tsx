import {
  CircleStop,
  History,
  ListRestart,
  Pause,
  Play,
  RefreshCw,
  RotateCcw,
  StepForward,
  Undo2,
} from "lucide-react";
import {
  awaitsResume,
  type DeployedWorkflow,
  type ExecutionState,
  hasEnded,
  isFailure,
  isUnfinished,
  MillraceError,
  type NodeRun,
} from "millrace/client";
import type { ReactNode } from "react";
import { routesErrors } from "../../../sdk/format/ports.js";
import { type Command, CommandButtons } from "../app/command-button.js";
import { ReadOnlyNote } from "../app/read-only-note.js";
import { links } from "../app/routes.js";
import { client, isRefusal } from "../app/server.js";
import type { Done } from "../app/use-action.js";
import { useMayOperate } from "../app/viewer.js";
import { shortId } from "../executions/execution-link.js";
import { STATUSES } from "../ui/status.js";
import { mayHaveChildren } from "./children.js";
import { describeRestartFrom } from "./restart-scope.js";
import { useUpgradeCommand } from "./use-upgrade-command.js";

type Definition = DeployedWorkflow["definition"];

async function created(verb: string, fork: Promise<{ readonly id: string }>): Promise<Done> {
  const { id } = await fork;
  return { text: `${verb} as ${shortId(id)}.`, next: links.execution(id) };
}

/** For a command without an idempotency key. Someone else, or a try whose answer was lost, may have been first. */
async function continued(verb: string, id: string, fork: Promise<{ readonly id: string }>): Promise<Done> {
  try {
    return await created(verb, fork);
  } catch (error) {
    if (!isRefusal(error, "ALREADY_RETRIED") && !isRefusal(error, "ALREADY_RESUMED")) throw error;
    const { continuedAsId } = await client.get(id).summary();
    if (continuedAsId === null) throw error;
    return created(`${shortId(id)} had already been continued`, Promise.resolve({ id: continuedAsId }));
  }
}

/** Whether its undo has begun, so that no result can be reused. Of undone children, only the server can tell. */
function isUndone(execution: ExecutionState): boolean {
  const { undo } = execution;
  return undo !== null && (undo.status === "RUNNING" || (undo.total > 0 && !mayHaveChildren(execution)));
}

function cancelsOriginal(execution: ExecutionState): string {
  return isUnfinished(execution) ? " This one is cancelled." : "";
}

// Each function returns its command, or false if it does not apply. The server may still refuse it.

function retry(execution: ExecutionState, run: NodeRun | undefined, label: string): Command | false {
  if (!run || !isFailure(run.status) || execution.continuedAsId || isUndone(execution)) return false;
  return {
    label,
    icon: RefreshCw,
    isPrimary: true,
    send: () => continued("Retried", execution.id, client.get(execution.id).retryNode(run.nodeId)),
    warning: hasEnded(execution.status)
      ? undefined
      : `This execution has not ended. It is cancelled, which stops the steps that are running. A new one retries “${run.nodeId}” and goes on from what was recorded.`,
  };
}

/** Applies to a node that dropped messages or sent them to `errors`, once its execution has ended. */
function redo(
  execution: ExecutionState,
  { nodeId, dropped, setAside }: NodeRun,
  { nodes }: Definition,
): Command | false {
  const { id, status, continuedAsId } = execution;
  const config = nodes.find((node) => node.nodeId === nodeId)?.config ?? {};
  const hasFailed = dropped > 0 || (setAside > 0 && routesErrors(config));
  const mayContinue = (status === "SUCCESS" || isFailure(status)) && !continuedAsId && !isUndone(execution);
  if (!hasFailed || !mayContinue) return false;
  const sender =
    (runAgain?: string[]): Command["send"] =>
    () =>
      continued("Continued", id, client.get(id).redoFailed(nodeId, { runAgain }));
  return {
    label: "Redo failed items",
    icon: ListRestart,
    isPrimary: true,
    send: sender(),
    warning: `A new execution runs “${nodeId}” and the nodes after it for only the messages that failed there. They keep their idempotency keys.`,
    alternative(refusal) {
      if (!(refusal instanceof MillraceError && refusal.code === "WOULD_REPEAT")) return undefined;
      const nodeIds = refusal.problems.flatMap((problem) => problem.nodeId ?? []);
      return {
        label: `Redo, and run ${nodeIds.length > 1 ? "these nodes" : "this node"} again`,
        send: sender(nodeIds),
      };
    },
  };
}

function resume(execution: ExecutionState): Command | false {
  if (!awaitsResume(execution)) return false;
  const { id } = execution;
  const onOldVersion = {
    label: "Resume on the version it started with",
    send: () => continued("Resumed", id, client.get(id).resume({ onStartedVersion: true })),
  };
  return {
    label: "Resume",
    icon: StepForward,
    isPrimary: true,
    send: () => continued("Resumed", id, client.get(id).resume()),
    alternative: (refusal) => (isRefusal(refusal, "DEFINITION_CHANGED") ? onOldVersion : undefined),
  };
}

function restart(execution: ExecutionState): Command {
  const isUndoneFirst = isUnfinished(execution) || execution.undo?.status === "PENDING";
  const undoes = isUndoneFirst ? " Its steps that have an undo are undone first." : "";
  return {
    label: "Restart",
    icon: RotateCcw,
    send: (options) => created("Restarted", client.get(execution.id).restart(undefined, options)),
    warning: `A new execution runs every node again, with the same input, on the current version.${cancelsOriginal(execution)}${undoes}`,
  };
}

function restartFrom(
  execution: ExecutionState,
  { nodeId, received }: NodeRun,
  definition: Definition,
): Command | false {
  if (received === 0 || isUndone(execution)) return false;
  return {
    label: "Restart from here",
    icon: History,
    send: (options) => created("Restarted", client.get(execution.id).restart(nodeId, options)),
    warning: describeRestartFrom(nodeId, definition, execution.nodes) + cancelsOriginal(execution),
  };
}

function cancel(execution: ExecutionState): Command | false {
  if (execution.continuedAsId || !isUnfinished(execution)) return false;
  return {
    label: "Cancel execution",
    icon: CircleStop,
    async send() {
      const { status } = await client.get(execution.id).cancel();
      if (status === "CANCELLED") return { text: `Cancelled ${shortId(execution.id)}.` };
      throw new Error(`The execution had already ended: ${STATUSES[status].label}.`);
    },
    warning:
      "It stops, with all its children, and cannot be resumed. Steps that have an undo are undone, and the others are not.",
  };
}

function pause({ id, status, paused }: ExecutionState): Command | false {
  if (paused || hasEnded(status)) return false;
  return {
    label: "Pause",
    icon: Pause,
    async send() {
      await client.get(id).pause();
      return { text: `Paused ${shortId(id)} and its children. Attempts that are running will finish.` };
    },
  };
}

function unpause({ id, paused }: ExecutionState): Command | false {
  if (!paused) return false;
  return {
    label: "Unpause",
    icon: Play,
    isPrimary: true,
    async send() {
      const now = await client.get(id).unpause();
      return {
        text: `Unpaused ${shortId(id)}${now.paused ? ", but its workflow or parent is still paused" : ""}.`,
      };
    },
  };
}

function undo({ id, undo: state, continuedAsId }: ExecutionState): Command | false {
  if (!state || state.status === "RUNNING" || state.status === "DONE" || continuedAsId) return false;
  return {
    label: "Undo",
    icon: Undo2,
    async send() {
      await client.get(id).undo();
      return { text: `The undo of ${shortId(id)} has begun.` };
    },
    warning:
      "Each step that has an undo and is not undone yet is undone, latest first. The execution can then no longer be retried.",
  };
}

function giveUpUndo({ id, undo: state, continuedAsId }: ExecutionState): Command | false {
  if ((state?.status !== "FAILED" && state?.status !== "HELD") || continuedAsId) return false;
  return {
    label: "Give up the undo",
    icon: CircleStop,
    async send() {
      await client.get(id).cancel({ undo: false });
      return { text: `Gave up the undo of ${shortId(id)}.` };
    },
    warning: "The steps that are not undone yet stay as they are. You can still undo them later.",
  };
}

export function ExecutionCommands({ execution }: { execution: ExecutionState }): ReactNode {
  // A failure that a join rule absorbed is no reason to retry the whole; that node's own panel offers it.
  const failed = execution.error ? execution.nodes.filter(({ status }) => isFailure(status)) : [];
  const failedNode = failed.find(({ nodeId }) => nodeId === execution.error?.nodeId) ?? failed[0];
  const commands = [
    restart(execution),
    cancel(execution),
    pause(execution),
    unpause(execution),
    undo(execution),
    giveUpUndo(execution),
    resume(execution),
    retry(execution, failedNode, `Retry ${failedNode?.nodeId}`),
    useUpgradeCommand(execution),
  ];
  if (!useMayOperate()) return <ReadOnlyNote action="control executions" />;
  return <CommandButtons subject={[execution.id]} commands={commands} />;
}

interface NodeCommandsProps {
  execution: ExecutionState;
  run: NodeRun;
  definition: Definition;
}

export function NodeCommands({ execution, run, definition }: NodeCommandsProps): ReactNode {
  const commands = [
    restartFrom(execution, run, definition),
    retry(execution, run, "Retry this node"),
    redo(execution, run, definition),
  ];
  return (
    useMayOperate() && (
      <div className="actions node-commands">
        <CommandButtons subject={[execution.id, run.nodeId]} commands={commands} />
      </div>
    )
  );
}
