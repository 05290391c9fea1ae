import { MillraceError, type Problem } from "millrace/client";
import { type ReactNode, useState } from "react";
import { ErrorNotice } from "../ui/notice.js";
import { Section } from "../ui/section.js";
import { FieldControl } from "./field-control.js";
import type { Field } from "./fields.js";
import type { Draft } from "./use-draft.js";

interface DraftEditorProps {
  title: string;
  draft: Draft;
  /** Why it was last refused. Each problem is shown at its field, if all have one. */
  error: Error | null;
  /** The draft has changed, so `error` is out of date. */
  onChange: () => void;
}

function concerns({ name }: Field, { path }: Problem): boolean {
  return [name, `[${JSON.stringify(name)}]`].some(
    (start) => path === start || path?.startsWith(`${start}.`) || path?.startsWith(`${start}[`),
  );
}

export function DraftEditor({ title, draft, error: refusal, onChange }: DraftEditorProps): ReactNode {
  const { fields, content } = draft;
  const [ownError, setOwnError] = useState<Error | null>(null);
  const error = refusal ?? ownError;
  const problems = error instanceof MillraceError ? error.problems : [];
  const isJson = typeof content === "string";
  const isShownAtFields =
    !isJson &&
    problems.length > 0 &&
    problems.every((problem) => fields.some((field) => concerns(field, problem)));

  function change(edit: () => void): void {
    onChange();
    try {
      edit();
      setOwnError(null);
    } catch (error) {
      setOwnError(error as Error);
    }
  }

  const modeSwitch = fields.length > 0 && (
    <button type="button" className="button quiet small" onClick={() => change(draft.switchMode)}>
      {isJson ? "Edit as form" : "Edit as JSON"}
    </button>
  );
  return (
    <Section title={title} aside={modeSwitch}>
      {isJson ? (
        <textarea
          aria-label={`${title} as JSON`}
          placeholder="JSON, or nothing"
          spellCheck={false}
          rows={Math.min(content.split("\n", 18).length + 2, 18)}
          value={content}
          onChange={(event) => change(() => draft.setContent(event.target.value))}
        />
      ) : (
        fields.map((field) => (
          <FieldControl
            key={field.name}
            field={field}
            text={content.get(field.name) ?? ""}
            problems={problems.filter((problem) => concerns(field, problem))}
            onChange={(text) => change(() => draft.setContent(new Map(content).set(field.name, text)))}
          />
        ))
      )}
      {!isShownAtFields && <ErrorNotice error={error} />}
    </Section>
  );
}
