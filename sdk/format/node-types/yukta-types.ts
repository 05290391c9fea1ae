import { offer } from "../problem.js";

const USE_A_STEP = "do its work in a STEP";
const CONTENT_FILTER = "use a MAPPER that lists the fields to keep. FILTER would pass on every field";

/** Yukta's node types that Millrace lacks, each with what to write instead. */
const REPLACEMENTS: ReadonlyMap<string, string> = new Map([
  ["SCHEDULE_TRIGGER", 'use an API_TRIGGER, and add "schedules": [{ "cron": "..." }] to the workflow'],
  ["WEBHOOK_TRIGGER", "use an API_TRIGGER, and start the workflow from your own HTTP handler"],
  ["ASK_INPUT", "use a WAIT_FOR_SIGNAL, and read the metadata signal.decision and signal.data"],
  ["CONTENT_FILTER", CONTENT_FILTER],
  ["CONTENT-FILTER", CONTENT_FILTER],
  ["NOTIFY_TERMINAL", "send the notification with an HTTP_REQUEST, followed by a DISCARD_TERMINAL"],
  [
    "OUTCOME_TERMINAL",
    "put the outcome in the payload with a MAPPER before a RESULT_TERMINAL, or throw in a STEP to fail the execution",
  ],
  ["FILE_READ", "read the file in a STEP"],
  ["FILE_WRITE", "write the file in a STEP"],
  ["KV_STORE", "read and write your own store in a STEP"],
  ["ONE_SHOT", USE_A_STEP],
  ["SQL_QUERY", USE_A_STEP],
  ["LLM_CALL", USE_A_STEP],
]);

/**
 * Returns the end of the message for an unknown node type. For one of Yukta's types it does not suggest the most
 * similar name, because that node would do something else.
 */
export function offerType(name: string, types: readonly string[]): string {
  const replacement = REPLACEMENTS.get(name.toUpperCase());
  return replacement ? `; Millrace lacks this type of Yukta's, so ${replacement}` : offer(name, types);
}
