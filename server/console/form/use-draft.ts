import type { Json, JsonObject } from "millrace/client";
import { useMemo, useState } from "react";
import { blankValue } from "../../../sdk/format/sample.js";
import { useKept } from "../app/kept.js";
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
import { type Schema, type Shape, shapesOf } from "./schema.js";

/** A value being written: in a control for each field, or as one JSON text. */
export interface Draft {
  readonly fields: readonly Field[];
  readonly shapes: readonly Shape[];
  readonly content: Texts | string;
  /** Why the last `read` or `switchMode` failed. */
  readonly error: Error | undefined;
  setContent(content: Texts | string): void;
  /** Returns undefined if it cannot be read. The value is undefined for an empty JSON text. */
  read(): { readonly value: Json | undefined } | undefined;
  /** Between the controls and JSON. It fails rather than lose anything. */
  switchMode(): void;
}

/** What is typed is kept under `name`, also when the form is closed or its schema changes. */
export function useDraft(name: readonly unknown[], described: JsonObject | null | undefined): Draft {
  const schema: Schema = useMemo(() => described ?? {}, [described]);
  const [fields, shapes] = useMemo(() => [fieldsOf(schema), shapesOf(schema)], [schema]);
  const [typed, setContent] = useKept<Texts | string | undefined>(["draft", ...name], undefined);
  const [error, setError] = useState<Error>();

  function contentNow(): Texts | string {
    if (typeof typed === "string") return typed;
    if (fields.length === 0) return prettyJson(blankValue(schema) ?? undefined);
    return new Map(
      fields.map((field) => [field.name, typed?.get(field.name) ?? textOf(field, field.initial)]),
    );
  }
  const content = contentNow();

  function value(): Json | undefined {
    if (typeof content !== "string") return valueFrom(fields, content);
    return content.trim() === "" ? undefined : parseJson(content);
  }

  function attempt<Result>(act: () => Result): Result | undefined {
    setError(undefined);
    try {
      return act();
    } catch (thrown) {
      setError(thrown as Error);
      return undefined;
    }
  }

  return {
    fields,
    shapes,
    content,
    error,
    setContent,
    read: () => attempt(() => ({ value: value() })),
    switchMode: () =>
      attempt(() =>
        setContent(typeof content === "string" ? textsFrom(fields, value() ?? {}) : prettyJson(value())),
      ),
  };
}
