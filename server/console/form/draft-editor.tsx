import type { Problem } from "millrace/client";
import { type ReactNode, useState } from "react";
import { clip } from "../ui/clip.js";
import { Notice } from "../ui/notice.js";
import { Section } from "../ui/section.js";
import { FieldControl } from "./field-control.js";
import { type Field, problemsOf } from "./fields.js";
import { JsonEditor } from "./json-editor.js";
import type { Draft } from "./use-draft.js";

interface DraftEditorProps {
  title: string;
  draft: Draft;
  /** The server's last refusal. Its problems are shown here; any other reason is for the caller to show. */
  refusal: Error | undefined;
}

const LISTED_PROBLEMS = 20;
const PROBLEM_LENGTH = 500;

function concerns({ name }: Field, { path }: Problem): boolean {
  return [name, `[${JSON.stringify(name)}]`].some(
    (start) => path === start || path?.startsWith(`${start}.`) || path?.startsWith(`${start}[`),
  );
}

export function DraftEditor({ title, draft, refusal }: DraftEditorProps): ReactNode {
  const { fields, shapes, content } = draft;
  const error = draft.error ?? refusal;
  // Editing a field takes away its own problems, and no others.
  const [edits, setEdits] = useState<{ since?: Error; fields: readonly Field[] }>({ fields: [] });
  const edited = edits.since === error ? edits.fields : [];
  const problems = problemsOf(error).filter((problem) => !edited.some((field) => concerns(field, problem)));
  const isJson = typeof content === "string";
  const unplaced = problems.filter((problem) => isJson || !fields.some((field) => concerns(field, problem)));

  const modeSwitch = fields.length > 0 && (
    <button type="button" className="button quiet small" onClick={draft.switchMode}>
      {isJson ? "Edit as form" : "Edit as JSON"}
    </button>
  );
  return (
    <Section title={title} aside={modeSwitch}>
      {isJson ? (
        <JsonEditor
          aria-label={`${title} as JSON`}
          placeholder="JSON, or nothing"
          shapes={shapes}
          value={content}
          onText={draft.setContent}
        />
      ) : (
        fields.map((field) => (
          <FieldControl
            key={field.name}
            field={field}
            text={content.get(field.name) ?? ""}
            problems={problems.filter((problem) => concerns(field, problem))}
            onChange={(text) => {
              draft.setContent(new Map(content).set(field.name, text));
              if (!edited.includes(field)) setEdits({ since: error, fields: [...edited, field] });
            }}
          />
        ))
      )}
      {unplaced.length > 0 && (
        <Notice tone="failure" role="alert">
          <ul>
            {unplaced.slice(0, LISTED_PROBLEMS).map(({ path, message }) => (
              <li key={`${path} ${message}`}>
                {path && <strong>{path}: </strong>}
                {clip(message, PROBLEM_LENGTH)}
              </li>
            ))}
          </ul>
        </Notice>
      )}
    </Section>
  );
}
