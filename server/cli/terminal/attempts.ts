import { quote } from "../../../sdk/format/problem.js";
import type { FailedAttempt, LogLine } from "../../../sdk/model/attempts.js";
import type { Message } from "../../../sdk/model/execution.js";
import { describeCause } from "../../../sdk/model/failure.js";
import { oneLine } from "./output.js";
import { placeOf } from "./place.js";
import { formatFacts } from "./table.js";
import { formatNumber, preview } from "./wording.js";

const OUTCOMES: Readonly<Record<FailedAttempt["outcome"], string>> = {
  RETRIED: "the message is tried again",
  DROPPED: "the message was dropped",
  SET_ASIDE: "the message was set aside",
  FAILED: "the node failed",
};

/** `item 3 of 20`, for a message inside a split. */
export function describePosition({ sequenceNumber, sequenceSize }: Message): string | null {
  if (sequenceNumber === null) return null;
  return `item ${formatNumber(sequenceNumber)}${sequenceSize === null ? "" : ` of ${formatNumber(sequenceSize)}`}`;
}

export function formatAttempt(failed: FailedAttempt): string {
  const { nodeId, attempt, at, input, error, logs, outcome, retryAt, inherited } = failed;
  return formatFacts({
    Attempt: `${attempt}, at node ${oneLine(quote(nodeId))}, ${at}${inherited ? ", in an origin" : ""}`,
    Outcome: OUTCOMES[outcome] + (retryAt ? ` at ${retryAt}` : ""),
    Position: input && describePosition(input),
    Input: input && preview(input.payload),
    Error: [`${error.name}: ${error.message}`, ...error.causes.map(describeCause)].map(oneLine),
    "Thrown at": oneLine(placeOf(error.stack) ?? ""),
    Logs: logs.map(describeLogLine),
  });
}

function describeLogLine({ at, level, message, fields }: LogLine): string {
  return `${at} ${level.padEnd(5)} ${oneLine(message)}${fields ? ` ${preview(fields)}` : ""}`;
}
