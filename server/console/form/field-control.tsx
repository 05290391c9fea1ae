import type { Problem } from "millrace/client";
import { type ChangeEvent, type ReactNode, useId, useState } from "react";
import { type Field, prettyJson } from "./fields.js";
import { JsonEditor } from "./json-editor.js";
import { shapesOf } from "./schema.js";

interface FieldControlProps {
  field: Field;
  text: string;
  problems: readonly Problem[];
  onChange: (text: string) => void;
}

const SHOWN_PROBLEMS = 5;

export function FieldControl({ field, text, problems, onChange }: FieldControlProps): ReactNode {
  const id = useId();
  // An `input` drops line breaks. The control does not change back, which would lose the focus.
  const [isMultiline, setIsMultiline] = useState(false);
  if (!isMultiline && text.includes("\n")) setIsMultiline(true);
  const isRequired = field.isRequired && !field.isNullIfEmpty;
  const emptyMeans = field.isNullIfEmpty ? ", empty for null" : isRequired ? "" : ", optional";
  const describe = (path: Problem["path"], message: string): string => {
    if (text === "" && isRequired) return "This is required.";
    return path === field.name ? message : `${path}: ${message}`;
  };
  const control = {
    id,
    value: text,
    spellCheck: false,
    autoComplete: "off",
    "aria-required": isRequired,
    "aria-invalid": problems.length > 0,
    "aria-describedby": `${id}-notes`,
    onChange: (event: ChangeEvent<{ value: string }>) => onChange(event.target.value),
  };
  return (
    <div className="field">
      <div className="label">
        <label htmlFor={id}>{field.name}</label>
        <span>{field.hint + emptyMeans}</span>
      </div>
      {field.kind === "text" && (isMultiline ? <textarea {...control} rows={4} /> : <input {...control} />)}
      {field.kind === "number" && <input {...control} inputMode="decimal" />}
      {field.kind === "json" && <JsonEditor {...control} shapes={shapesOf(field.schema)} onText={onChange} />}
      {field.kind === "choice" && (
        <select {...control}>
          <option value="">Not set</option>
          {field.choices?.map((choice) => (
            <option key={prettyJson(choice)} value={prettyJson(choice)}>
              {typeof choice === "string" ? choice : prettyJson(choice)}
            </option>
          ))}
        </select>
      )}
      <div id={`${id}-notes`} className="notes">
        {problems.slice(0, SHOWN_PROBLEMS).map(({ path, message }) => (
          <p key={`${path} ${message}`} className="problem" role="alert">
            {describe(path, message)}
          </p>
        ))}
        {field.description && <p>{field.description}</p>}
      </div>
    </div>
  );
}
