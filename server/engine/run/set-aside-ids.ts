import { ERROR_PORT } from "../../../sdk/format/plan.js";
import { readEntries } from "../journal/read-rows.js";
import type { LinkedNode } from "./input.js";

/** This node and those before it, as far as they have set a message aside. */
export function nodesThatSetAside(last: LinkedNode): LinkedNode[] {
  // A Set visits what is added while it is being walked.
  const ancestors = new Set([last]);
  for (const { inputs } of ancestors) for (const { source } of inputs) ancestors.add(source);
  return [...ancestors].filter(({ head }) => head.setAsideFrom !== undefined);
}

/** The ids of the messages that these nodes set aside. Their rows must be on disk. */
export async function readSetAsideIds(runners: readonly LinkedNode[]): Promise<Set<string>> {
  const ids = new Set<string>();
  for (const { run, node, head } of runners) {
    // A message on the error port is found by its `AttemptFailed` event, which also shows whether it was withdrawn.
    const ports = (port: string): boolean => port !== ERROR_PORT && node.setAsidePorts.includes(port);
    const filter = { after: (head.setAsideFrom ?? 1) - 1, ports, events: true };
    for await (const entry of readEntries(run.host.reads, run.id, [node.index], filter)) {
      if (entry.kind === "message") ids.add(entry.message.envelope.id);
      else if (entry.kind === "event" && entry.event.type === "AttemptFailed" && entry.event.setAside) {
        if (entry.position > (head.rerun?.withdrawnThrough ?? 0)) ids.add(entry.event.messageId);
      }
    }
  }
  return ids;
}
