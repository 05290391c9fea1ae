import type { WaitOutcome } from "millrace/client";
import type { ApprovalItem } from "millrace/react";
import type { ReactNode } from "react";
import { links } from "../app/routes.js";
import { isRefusal } from "../app/server.js";
import { problemsOf } from "../form/fields.js";
import type { Tone } from "../ui/status.js";
import { Moment } from "../ui/time.js";

const VERBS = new Map([
  ["approve", "Approved"],
  ["reject", "Rejected"],
]);

/** "Approve" would mislead on a signal such as "cancelled". */
export function isPlainRace({ names, decisions }: ApprovalItem): boolean {
  return names.length > 1 && decisions?.length === 1;
}

function describeAnswer(
  item: ApprovalItem,
  { name, decision }: Pick<WaitOutcome, "name" | "decision">,
): string {
  if (isPlainRace(item)) return `“${name}”`;
  return item.names.length > 1 ? `“${name}”, “${decision}”` : `“${decision}”`;
}

function describeOutcome(item: ApprovalItem, outcome: WaitOutcome): string {
  if (outcome.status === "TIMED_OUT") return "It timed out without an answer.";
  if (outcome.status === "STOPPED") return "It was stopped without an answer.";
  const verb = item.names.length === 1 && VERBS.get(outcome.decision ?? "");
  return `${verb || `Answered ${describeAnswer(item, outcome)}`}${outcome.by ? ` by ${outcome.by}` : ""}.`;
}

/** What became of this person's own answer. */
function describeSent(item: ApprovalItem): [Tone, string] | undefined {
  const { sent, outcome } = item;
  if (!sent) return undefined;
  const yours = `Your answer ${describeAnswer(item, sent)}`;
  if (sent.status === "sending") return ["running", "Sending…"];
  if (sent.status === "done") return ["success", `${yours} was accepted.`];
  if (sent.status === "unconfirmed")
    return ["failure", `${yours} was not confirmed.${outcome ? "" : " It is safe to send it again."}`];
  if (outcome || isRefusal(sent.error, "NOT_WAITING"))
    return ["failure", `${yours} came too late, and did not count.`];
  const reason = problemsOf(sent.error).length > 0 ? "Correct the data above." : sent.error?.message;
  return ["failure", `${yours} was refused. ${reason}`];
}

/** The last line of a card. Its height is fixed, so that a change of state moves nothing. */
export function ApprovalStatus({ item }: { item: ApprovalItem }): ReactNode {
  const { outcome, awaitsResume, executionId, since, expiresAt } = item;
  const [ownTone, own] = describeSent(item) ?? [];
  const needsResume = awaitsResume && (!outcome || outcome.status === "ANSWERED");
  const tone = ownTone ?? (outcome ? "running" : needsResume ? "aborted" : undefined);
  return (
    <footer data-tone={tone}>
      <p role="status">
        {own} {outcome && <strong>{describeOutcome(item, outcome)}</strong>}{" "}
        {needsResume && (
          <>
            Its execution was aborted, and acts on an answer only after{" "}
            <a href={links.execution(executionId)}>a resume</a>.
          </>
        )}
      </p>
      {!tone && (
        <p className="muted">
          Opened <Moment at={since} />
          {expiresAt && (
            <>
              , times out <Moment at={expiresAt} />
            </>
          )}
        </p>
      )}
    </footer>
  );
}
