import { Pause, Play } from "lucide-react";
import type { DeployedWorkflow } from "millrace/client";
import type { ReactNode } from "react";
import { type Command, CommandButtons } from "../app/command-button.js";
import { client, reads } from "../app/server.js";
import type { Done } from "../app/use-action.js";
import { useMayOperate } from "../app/viewer.js";
import { addressOf, nameOf } from "./use-workflows.js";

export function WorkflowCommands({ workflow }: { workflow: DeployedWorkflow }): ReactNode {
  const { id, namespace, paused } = workflow;
  async function done(verb: string, change: Promise<unknown>): Promise<Done> {
    await change;
    void reads.invalidateQueries({ queryKey: ["workflow", namespace, id] });
    return { text: `${verb} ${nameOf(addressOf(workflow))}.` };
  }
  const pause: Command = {
    label: "Pause workflow",
    icon: Pause,
    send: () => done("Paused", client.pauseWorkflow(id, { namespace })),
    warning:
      "None of its executions, or of their children, begins another attempt. New starts are queued, signals are kept, and nothing times out until it is unpaused.",
  };
  const unpause: Command = {
    label: "Unpause workflow",
    icon: Play,
    isPrimary: true,
    send: () => done("Unpaused", client.unpauseWorkflow(id, { namespace })),
  };
  return (
    useMayOperate() && <CommandButtons subject={[namespace, id]} commands={[paused ? unpause : pause]} />
  );
}
