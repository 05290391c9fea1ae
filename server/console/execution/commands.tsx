import { CircleStop, History, RefreshCw, RotateCcw, StepForward, Undo2 } from "lucide-react";
import {
  awaitsResume,
  type DeployedWorkflow,
  type ExecutionState,
  hasEnded,
  isFailure,
  isUnfinished,
  type NodeRun,
} from "millrace/client";
import type { ReactNode } from "react";
import { ReadOnlyNote } from "../app/read-only-note.js";
import { client, isRefusal } from "../app/server.js";
import type { Done } from "../app/use-action.js";
import { useMayOperate } from "../app/viewer.js";
import { shortId } from "../executions/execution-link.js";
import { STATUSES } from "../ui/status.js";
import { type Command, CommandButtons } from "./command-button.js";
import { describeRestartFrom } from "./restart-scope.js";
import { useUpgradeCommand } from "./use-upgrade-command.js";

type Definition = DeployedWorkflow["definition"];

async function created(verb: string, fork: Promise<{ readonly id: string }>): Promise<Done> {
  const { id } = await fork;
  return { text: `${verb} as ${shortId(id)}.`, createdId: id };
}

function cancelsOriginal(execution: ExecutionState): string {
  return isUnfinished(execution) ? " This one is cancelled." : "";
}

// Each function returns its command, or false if it does not apply. The server may still refuse it.

function retry(execution: ExecutionState, run: NodeRun | undefined, label: string): Command | false {
  if (!run || !isFailure(run.status) || execution.continuedAsId) return false;
  return {
    label,
    icon: RefreshCw,
    isPrimary: true,
    send: () => created("Retried", client.get(execution.id).retryNode(run.nodeId)),
    warning: hasEnded(execution.status)
      ? undefined
      : `This execution has not ended. It is cancelled, which stops the steps that are running. A new one retries “${run.nodeId}” and goes on from what was recorded.`,
  };
}

function resume(execution: ExecutionState): Command | false {
  if (!awaitsResume(execution)) return false;
  const { id } = execution;
  const onOldVersion = {
    label: "Resume on the version it started with",
    send: () => created("Resumed", client.get(id).resume({ onStartedVersion: true })),
  };
  return {
    label: "Resume",
    icon: StepForward,
    isPrimary: true,
    send: () => created("Resumed", client.get(id).resume()),
    alternative: (refusal) => (isRefusal(refusal, "DEFINITION_CHANGED") ? onOldVersion : undefined),
  };
}

function restart(execution: ExecutionState): Command {
  return {
    label: "Restart",
    icon: RotateCcw,
    send: (options) => created("Restarted", client.get(execution.id).restart(undefined, options)),
    warning: `A new execution runs every node again, with the same input, on the current version.${cancelsOriginal(execution)}`,
  };
}

function restartFrom(
  execution: ExecutionState,
  { nodeId, received }: NodeRun,
  definition: Definition,
): Command | false {
  if (received === 0) return false;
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

export function ExecutionCommands({ execution }: { execution: ExecutionState }): ReactNode {
  // A failure that a join rule absorbed is no reason to retry the whole; that node's own panel offers it.
  const failed = execution.error ? execution.nodes.filter(({ status }) => isFailure(status)) : [];
  const failedNode = failed.find(({ nodeId }) => nodeId === execution.error?.nodeId) ?? failed[0];
  const commands = [
    restart(execution),
    cancel(execution),
    undo(execution),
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
  const commands = [restartFrom(execution, run, definition), retry(execution, run, "Retry this node")];
  return (
    useMayOperate() && (
      <div className="actions node-commands">
        <CommandButtons subject={[execution.id, run.nodeId]} commands={commands} />
      </div>
    )
  );
}
