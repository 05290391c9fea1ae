import type { ComponentProps, ReactNode } from "react";
import { prettyJson } from "./fields.js";
import type { Shape } from "./schema.js";

interface JsonEditorProps extends ComponentProps<"textarea"> {
  value: string;
  /** For a union: its members, each of which can be filled in. */
  shapes: readonly Shape[];
  onText: (text: string) => void;
}

const MOST_ROWS = 16;

export function JsonEditor({ shapes, onText, ...control }: JsonEditorProps): ReactNode {
  return (
    <>
      {shapes.length > 0 && (
        <div className="actions shapes">
          <span className="muted">Start from</span>
          {shapes.map(({ label, blank }, index) => (
            <button
              key={index}
              type="button"
              className="button small"
              onClick={() => onText(prettyJson(blank))}
            >
              <span className="truncated">{label}</span>
            </button>
          ))}
        </div>
      )}
      <textarea
        spellCheck={false}
        rows={Math.min(control.value.split("\n", MOST_ROWS).length + 1, MOST_ROWS)}
        {...control}
        onChange={(event) => onText(event.target.value)}
      />
    </>
  );
}
