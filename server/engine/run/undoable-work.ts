import { DEFAULT_PORT } from "../../../sdk/format/plan.js";
import type { Work } from "../../nodes/behaviour.js";
import { sizeOf } from "../../nodes/message.js";
import { type Payload, sharedIfLarge } from "../../payloads/payload.js";
import { MessageWriter } from "../journal/message-lines.js";
import type { NodeContext, RunContext } from "./run-context.js";

// What a run records so that its work can be undone, whatever becomes of the run.

const undoIdOf = ({ id, record }: RunContext): string => record.undoId ?? id;

/** Records that a step is about to be called or, with `isChild`, that the child which `key` names is started. */
export function recordWork({ run, node }: NodeContext, { key, message }: Work, isChild = false): void {
  run.outbox.beginWork({
    undoId: undoIdOf(run),
    key,
    position: run.journal.position + 1,
    node: node.index,
    revision: run.workflow.revision,
    messageId: message.envelope.id,
    correlationId: message.envelope.correlationId ?? null,
    message: isChild ? null : new MessageWriter().line(DEFAULT_PORT, message, run.journal.referOutside),
    bytes: isChild ? 0 : sizeOf(message),
  });
}

export function recordResult({ run }: NodeContext, key: string, result: Payload): void {
  const stored = run.journal.referOutside(sharedIfLarge(result));
  run.outbox.keepResult({ undoId: undoIdOf(run), key, result: stored, bytes: result.length });
}
