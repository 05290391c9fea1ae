import { CircleStop, History, RefreshCw, RotateCcw, StepForward } from "lucide-react";
import {
  awaitsResume,
  type ExecutionState,
  hasEnded,
  isFailure,
  isUnfinished,
  type NodeRun,
} from "millrace/client";
import type { ReactNode } from "react";
import { client, isRefusal } from "../app/server.js";
import { useMayOperate } from "../app/viewer.js";
import { type Command, CommandButton } from "./command-button.js";
import { UpgradeCommand } from "./upgrade-command.js";

// Each function returns its command, or false if it does not apply. The server may still refuse it.

function cancelsOriginal({ status }: ExecutionState): string {
  return hasEnded(status) ? "" : " This one is cancelled.";
}

function retry(
  { id, continuedAsId }: ExecutionState,
  run: NodeRun | undefined,
  label: string,
): Command | false {
  if (!run || !isFailure(run.status) || continuedAsId) return false;
  return { label, icon: RefreshCw, isPrimary: true, send: () => client.get(id).retryNode(run.nodeId) };
}

function resume(execution: ExecutionState): Command | false {
  if (!awaitsResume(execution)) return false;
  const { id } = execution;
  const onOldVersion = {
    label: "Resume on the version it started with",
    send: () => client.get(id).resume({ onStartedVersion: true }),
  };
  return {
    label: "Resume",
    icon: StepForward,
    isPrimary: true,
    send: () => client.get(id).resume(),
    alternative: (refusal) => (isRefusal(refusal, "DEFINITION_CHANGED") ? onOldVersion : undefined),
  };
}

function restart(execution: ExecutionState): Command {
  return {
    label: "Restart",
    icon: RotateCcw,
    send: () => client.get(execution.id).restart(),
    warning: `A new execution runs every node again, with the same input, on the current version.${cancelsOriginal(execution)}`,
  };
}

function restartFrom(execution: ExecutionState, { nodeId, received }: NodeRun): Command | false {
  if (received === 0) return false;
  return {
    label: "Restart from here",
    icon: History,
    send: () => client.get(execution.id).restart(nodeId),
    warning: `A new execution runs “${nodeId}” and the nodes after it again, on what the nodes before it recorded.${cancelsOriginal(execution)}`,
  };
}

function cancel(execution: ExecutionState): Command | false {
  if (execution.continuedAsId || !isUnfinished(execution)) return false;
  return {
    label: "Cancel execution",
    icon: CircleStop,
    send: () => client.get(execution.id).cancel(),
    warning:
      "It stops, with all its children, and cannot be resumed. Steps that have an undo are undone, and the others are not.",
  };
}

function Buttons({
  executionId,
  commands,
}: {
  executionId: string;
  commands: (Command | false)[];
}): ReactNode {
  const mayOperate = useMayOperate();
  return commands.map(
    (command) =>
      mayOperate &&
      command && <CommandButton key={command.label} executionId={executionId} command={command} />,
  );
}

export function ExecutionCommands({ execution }: { execution: ExecutionState }): ReactNode {
  // A failure that a join rule absorbed is no reason to retry the whole; that node's own panel offers it.
  const failed = execution.error ? execution.nodes.filter(({ status }) => isFailure(status)) : [];
  const failedNode = failed.find(({ nodeId }) => nodeId === execution.error?.nodeId) ?? failed[0];
  const commands = [
    cancel(execution),
    restart(execution),
    resume(execution),
    retry(execution, failedNode, `Retry ${failedNode?.nodeId}`),
  ];
  const mayUpgrade = useMayOperate() && !hasEnded(execution.status);
  return (
    <>
      <Buttons executionId={execution.id} commands={commands} />
      {mayUpgrade && <UpgradeCommand execution={execution} />}
    </>
  );
}

export function NodeCommands({ execution, run }: { execution: ExecutionState; run: NodeRun }): ReactNode {
  const commands = [retry(execution, run, "Retry this node"), restartFrom(execution, run)];
  return <Buttons executionId={execution.id} commands={commands} />;
}
