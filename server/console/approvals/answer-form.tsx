import { useMutation } from "@tanstack/react-query";
import { Check, X } from "lucide-react";
import type { Approval, JsonObject } from "millrace/client";
import { type ReactNode, useState } from "react";
import { reads } from "../app/server.js";
import { DraftEditor } from "../form/draft-editor.js";
import { useDraft } from "../form/use-draft.js";

interface AnswerFormProps {
  approval: Approval;
  /** Which of its `names` is sent. */
  name: string;
  schema: JsonObject | undefined;
}

const USUAL_DECISIONS = ["approve", "reject"];
const BUTTONS = new Map([
  [
    "approve",
    {
      className: "button primary",
      content: (
        <>
          <Check /> Approve
        </>
      ),
    },
  ],
  [
    "reject",
    {
      className: "button danger",
      content: (
        <>
          <X /> Reject
        </>
      ),
    },
  ],
]);

/** No form element, since Enter in a field must not choose a decision. */
export function AnswerForm({ approval, name, schema }: AnswerFormProps): ReactNode {
  const draft = useDraft(schema);
  const [other, setOther] = useState("");
  const answer = useMutation({
    mutationFn: async (decision: string) => approval.answerWith(name, { decision, data: draft.value() }),
    onSuccess: () => reads.invalidateQueries({ queryKey: ["approvals"] }),
  });
  const decisions = new Set(approval.decisions ?? [...USUAL_DECISIONS, other.trim()].filter(Boolean));
  // "Approve" would mislead on a signal such as "cancelled".
  const isPlainRace = approval.names.length > 1 && decisions.size === 1;
  return (
    <div className="stack">
      <DraftEditor
        title="Data"
        draft={draft}
        error={answer.error}
        onChange={() => answer.isError && answer.reset()}
      />
      <div className="actions">
        {[...decisions].map((decision) => (
          <button
            key={decision}
            type="button"
            className={BUTTONS.get(decision)?.className ?? "button"}
            disabled={answer.isPending || answer.isSuccess}
            // By the second click of a double click, the next wait may have moved into this one's place.
            onClick={({ detail }) => detail <= 1 && answer.mutate(decision)}
          >
            {isPlainRace ? `Send ${name}` : (BUTTONS.get(decision)?.content ?? decision)}
          </button>
        ))}
        {approval.decisions === null && (
          <input
            aria-label="Another decision"
            placeholder="Another decision"
            size={14}
            value={other}
            onChange={(event) => setOther(event.target.value)}
          />
        )}
      </div>
    </div>
  );
}
