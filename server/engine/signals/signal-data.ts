import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { type JsonObject, parseJson } from "../../../sdk/format/json.js";
import { isSameSchema } from "../../../sdk/format/same-schema.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { SignalContent } from "../../store/schema.js";
import { requireJson } from "../base/errors.js";
import type { Services } from "../base/services.js";
import { parseStoredSignal, parseWith, placesOf } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import { type CompiledWorkflow, missingCode } from "../catalog/compiled-workflow.js";

interface Deps extends Pick<Services, "settings"> {
  readonly catalog: Catalog;
}

type SignalData = Pick<SignalContent, "data" | "sent" | "isUnparsed">;

const WHAT = "The signal's data";

/** The loaded schema, if it can stand for that of the execution's graph. A graph without functions has no other. */
function loadedSchema(
  { catalog }: Deps,
  workflow: CompiledWorkflow,
  name: string,
): StandardSchemaV1 | undefined {
  const loaded = catalog.own.ofRevision(workflow, workflow.revision);
  const canStandIn =
    loaded?.row.id === workflow.definitionId ||
    workflow.functions.size === 0 ||
    isSameSchema(loaded?.row.schemas.signals[name], workflow.schemas.signals[name]);
  return canStandIn ? loaded?.workflow.signalSchemas.get(name) : undefined;
}

/** Checks as much as a JSON Schema can say. Zod cannot read every one, and then this checks nothing. */
function describedBy(jsonSchema: JsonObject): StandardSchemaV1 {
  try {
    return z.fromJSONSchema(jsonSchema);
  } catch {
    return z.unknown();
  }
}

/** What to store of a signal's data. Throws if that does not fit the schema of the execution's graph. */
export async function requireSignalData(
  deps: Deps,
  workflow: CompiledWorkflow,
  isHeld: boolean,
  { name, data }: SignalRequest,
): Promise<SignalData> {
  const { maxMessageBytes } = deps.settings;
  const text = data === undefined ? undefined : requireJson(WHAT, data, maxMessageBytes);
  const sent = text === undefined ? null : parseJson(text);
  if (!Object.hasOwn(workflow.schemas.signals, name)) return { data: sent };
  const schema = loadedSchema(deps, workflow, name);
  if (schema) {
    const parsed = await parseWith(schema, WHAT, text, maxMessageBytes);
    return parsed === text ? { data: sent } : { data: parseJson(parsed), sent };
  }
  // During and after a deploy, the only servers that have the schema may be others, or yet to come.
  if (workflow.functions.size === 0 || !(isHeld || workflow.code)) throw missingCode(workflow);
  if (text !== undefined)
    await parseWith(describedBy(workflow.schemas.signals[name] as JsonObject), WHAT, text, maxMessageBytes);
  return { data: sent, isUnparsed: true };
}

/** A signal that is ready for its wait. With a `problem`, its data did not fit the schema after all. */
export type ParsedSignal = SignalContent & { readonly problem?: string };

/** Parses a signal that its sender's server could not. */
export async function parseLate(
  schema: StandardSchemaV1 | undefined,
  { isUnparsed: _, ...content }: SignalContent,
  maxBytes: number,
): Promise<ParsedSignal> {
  if (!schema) return content;
  try {
    return {
      ...content,
      data: parseJson(await parseStoredSignal(schema, content.data, maxBytes)),
      sent: content.data,
    };
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    return { ...content, problem: `does not fit its schema${placesOf(error)}` };
  }
}
