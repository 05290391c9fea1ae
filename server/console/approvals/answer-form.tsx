import { Check, type LucideIcon, X } from "lucide-react";
import type { JsonObject } from "millrace/client";
import type { ApprovalItem } from "millrace/react";
import type { ReactNode } from "react";
import { useKept } from "../app/kept.js";
import { reads } from "../app/server.js";
import { DraftEditor } from "../form/draft-editor.js";
import { useDraft } from "../form/use-draft.js";
import { isPlainRace } from "./approval-status.js";

interface AnswerFormProps {
  item: ApprovalItem;
  /** Which of its `names` is sent. */
  name: string;
  schema: JsonObject | undefined;
}

const BUTTONS = new Map<string, { className: string; label: string; icon?: LucideIcon }>([
  ["approve", { className: "button primary", label: "Approve", icon: Check }],
  ["reject", { className: "button danger", label: "Reject", icon: X }],
]);

/** No form element, since Enter in a field must not choose a decision. */
export function AnswerForm({ item, name, schema }: AnswerFormProps): ReactNode {
  const { id, outcome, sent } = item;
  // A wait keeps its id through a resume, and so keeps what was typed.
  const draft = useDraft(["answer", id, name], schema);
  const [other, setOther] = useKept(["other decision", id], "");
  const isClosed = outcome !== undefined || sent?.status === "done";
  const isLocked = isClosed || sent?.status === "sending";

  function answer(decision: string): void {
    const read = isLocked ? undefined : draft.read();
    if (!read) return;
    // The item shows a failure.
    item.answerWith(name, { decision, data: read.value }).then(
      () => reads.invalidateQueries({ queryKey: ["approvals"] }),
      () => {},
    );
  }

  const decisions = new Set(item.decisions ?? [...BUTTONS.keys(), other.trim()].filter(Boolean));
  return (
    <div className="stack">
      <fieldset disabled={isClosed}>
        <DraftEditor title="Data" draft={draft} refusal={sent?.name === name ? sent.error : undefined} />
      </fieldset>
      <div className="actions decisions">
        {[...decisions].map((decision) => {
          const { className = "button", label = decision, icon: Icon } = BUTTONS.get(decision) ?? {};
          return (
            <button
              key={decision}
              type="button"
              className={className}
              aria-disabled={isLocked}
              onClick={() => answer(decision)}
            >
              {Icon && <Icon />}{" "}
              <span className="truncated">{isPlainRace(item) ? `Send ${name}` : label}</span>
            </button>
          );
        })}
        {item.decisions === null && (
          <input
            aria-label="Another decision"
            placeholder="Another decision"
            size={14}
            disabled={isClosed}
            value={other}
            onChange={(event) => setOther(event.target.value)}
          />
        )}
      </div>
    </div>
  );
}
