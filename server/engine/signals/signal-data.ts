import type { StandardSchemaV1 } from "@standard-schema/spec";
import { type JsonObject, parseJson } from "../../../sdk/format/json.js";
import type { SignalRequest } from "../../../sdk/model/backend.js";
import { MillraceError } from "../../../sdk/model/errors.js";
import type { SignalContent } from "../../store/schema.js";
import { requireJson } from "../base/errors.js";
import type { Services } from "../base/services.js";
import { parseStoredSignal, parseWith } from "../base/user-data.js";
import type { Catalog } from "../catalog/catalog.js";
import { type CompiledWorkflow, missingCode } from "../catalog/compiled-workflow.js";
import { mayHaveChanged } from "../moves/stored-values.js";
import { describedBy } from "./described-schema.js";

interface Deps extends Pick<Services, "settings"> {
  readonly catalog: Catalog;
}

export type SignalData = Pick<SignalContent, "data" | "sent" | "isUnparsed">;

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
    !mayHaveChanged(loaded?.row.schemas.signals[name], workflow.schemas.signals[name]);
  return canStandIn ? loaded?.workflow.signalSchemas.get(name) : undefined;
}

/** What to store of a signal's data. Throws if that does not fit the schema of the execution's graph. */
export async function requireSignalData(
  deps: Deps,
  workflow: CompiledWorkflow,
  isHeld: boolean,
  { name, data }: Pick<SignalRequest, "name" | "data">,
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

/** Parses a signal that its sender's server could not. Returns undefined if its data does not fit after all. */
export async function parseLate(
  schema: StandardSchemaV1 | undefined,
  { isUnparsed: _, ...content }: SignalContent,
  maxBytes: number,
): Promise<SignalContent | undefined> {
  if (!schema) return content;
  try {
    return {
      ...content,
      data: parseJson(await parseStoredSignal(schema, content.data, maxBytes)),
      sent: content.data,
    };
  } catch (error) {
    if (!(error instanceof MillraceError)) throw error;
    return undefined;
  }
}
