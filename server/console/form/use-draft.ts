import type { Json, JsonObject } from "millrace/client";
import { useState } from "react";
import { blankValue } from "../../../sdk/format/sample.js";
import {
  type Field,
  fieldsOf,
  parseJson,
  prettyJson,
  type Texts,
  textOf,
  textsFrom,
  valueFrom,
} from "./fields.js";

/** A value being written: in a control for each field, or as one JSON text. */
export interface Draft {
  readonly fields: readonly Field[];
  readonly content: Texts | string;
  setContent(content: Texts | string): void;
  /** Undefined for an empty JSON text. Throws `BAD_INPUT` for what cannot be read. */
  value(): Json | undefined;
  /** Between the controls and JSON. Throws `BAD_INPUT` rather than lose anything. */
  switchMode(): void;
}

export function useDraft(schema: JsonObject | null | undefined): Draft {
  const [fields] = useState(() => fieldsOf(schema ?? {}));
  const [content, setContent] = useState<Texts | string>(() =>
    fields.length > 0
      ? new Map(fields.map((field) => [field.name, textOf(field, field.initial)]))
      : prettyJson(blankValue(schema ?? {}) ?? undefined),
  );

  function value(): Json | undefined {
    if (typeof content !== "string") return valueFrom(fields, content);
    return content.trim() === "" ? undefined : parseJson(content);
  }

  return {
    fields,
    content,
    setContent,
    value,
    switchMode: () =>
      setContent(typeof content === "string" ? textsFrom(fields, value() ?? {}) : prettyJson(value())),
  };
}
