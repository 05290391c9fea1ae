import type { Problem } from "millrace/client";
import { type ChangeEvent, type ReactNode, useId } from "react";
import { type Field, prettyJson } from "./fields.js";

interface FieldControlProps {
  field: Field;
  text: string;
  problems: readonly Problem[];
  onChange: (text: string) => void;
}

const SHOWN_PROBLEMS = 5;

export function FieldControl({ field, text, problems, onChange }: FieldControlProps): ReactNode {
  const id = useId();
  const describe = (path: Problem["path"], message: string): string => {
    if (text === "" && field.isRequired) return "This is required.";
    return path === field.name ? message : `${path}: ${message}`;
  };
  const control = {
    id,
    value: text,
    spellCheck: false,
    autoComplete: "off",
    "aria-required": field.isRequired,
    "aria-invalid": problems.length > 0,
    "aria-describedby": `${id}-notes`,
    onChange: (event: ChangeEvent<{ value: string }>) => onChange(event.target.value),
  };
  return (
    <div className="field">
      <div className="label">
        <label htmlFor={id}>{field.name}</label>
        <span>{field.isRequired ? field.hint : `${field.hint}, optional`}</span>
      </div>
      {field.kind === "text" && <input {...control} />}
      {field.kind === "number" && <input {...control} inputMode="decimal" />}
      {field.kind === "json" && (
        <textarea {...control} rows={Math.min(text.split("\n", 14).length + 1, 14)} />
      )}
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
