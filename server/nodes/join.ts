import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { PlanNode } from "../../sdk/format/plan.js";
import { textOf } from "../payloads/payload.js";
import type { Collection, Collector, NodeSetup } from "./behaviour.js";
import { NodeError, RecordedError } from "./failure.js";
import { HeldBytes } from "./held-bytes.js";
import { type Metadata, metadataOf, type RawMessage, readMetadata } from "./message.js";
import { combinePayloads, sharingWith } from "./payload-text.js";
import { mayRepeatIds } from "./repeated-ids.js";

interface Field {
  /** The field's name as JSON, with its colon. */
  readonly label: string;
  readonly parentId: string;
  /** The parent's place in `node.inputs`. */
  readonly input: number;
}

/** What each parent has sent of one id, in the order of the fields. */
type Parts = readonly (RawMessage | undefined)[];

const partKey = (input: number, id: string): string => `${input}:${id}`;
const doneKey = (id: string): string => `done:${id}`;
const joinError = (message: string, cause?: Error): Error =>
  new NodeError("JoinError", message, { cause, retryable: false });

function missingError(collection: Collection, missing: readonly Field[]): Error {
  const parents = missing.map(({ parentId }) => `"${parentId}"`).join(" and ");
  const message = `${parents} ended without sending the message to join`;
  const failure = missing.map(({ input }) => collection.failureOf(input)).find(Boolean);
  return failure
    ? joinError(`${message}: ${failure.message}`, new RecordedError(failure))
    : joinError(message);
}

export function join(options: NodeOptions<"JOIN">, { node, maxMessageBytes }: NodeSetup): Collector {
  const fields = fieldsOf(options, node);
  // Remembering each joined id costs memory for as long as the node runs, so it is done only where needed.
  const marksDone = mayRepeatIds(node);

  function emitJoined(collection: Collection, parts: Parts): void {
    const first = parts.find((part) => part !== undefined) as RawMessage;
    const texts = fields.flatMap(({ label }, place) =>
      parts[place] ? [label + textOf(parts[place].payload)] : [],
    );
    const text = combinePayloads("{", texts, "}", maxMessageBytes);
    if (typeof text !== "string") {
      collection.fail(first, text);
      return;
    }
    const payload = sharingWith(
      parts.flatMap((part) => part?.payload ?? []),
      text,
    );
    const joined = { envelope: { ...first.envelope, metadata: mergedMetadata(first, parts) }, payload };
    const missing = fields.filter((_, place) => !parts[place]);
    if (options.partial || missing.length === 0) collection.emit(joined);
    // A message that was set aside has been dealt with there, and is simply not joined.
    else if (!missing.every(({ input }) => collection.wasSetAside(input, first.envelope.id)))
      collection.fail(joined, missingError(collection, missing));
  }

  function open(collection: Collection): ReturnType<Collector["open"]> {
    const { held } = collection;
    const heldParts = (): RawMessage[] => [...held.values()].filter((part) => part !== true) as RawMessage[];
    const heldBytes = new HeldBytes(maxMessageBytes, heldParts());
    // Read only in `inputEnded`, so that no newer message that lacks a part overtakes those that are held.
    let ended: readonly boolean[] = [];

    /** Joins `id` if every parent has sent it or ended. The part that has just come is not held yet. */
    const settle = (id: string, newest?: RawMessage, newestInput?: number): boolean => {
      const parts = fields.map(({ input }) =>
        input === newestInput ? newest : (held.get(partKey(input, id)) as RawMessage | undefined),
      );
      if (!parts.every((part, place) => part || ended[place])) return false;
      emitJoined(collection, parts);
      for (const [place, { input }] of fields.entries()) {
        const part = parts[place];
        if (!part || input === newestInput) continue;
        collection.release(partKey(input, id));
        heldBytes.remove(part);
      }
      if (marksDone) collection.hold(doneKey(id), true);
      return true;
    };

    return {
      take(message, input) {
        const { id } = message.envelope;
        if (held.has(partKey(input, id)) || held.has(doneKey(id))) {
          collection.fail(
            message,
            joinError(`"${node.inputs[input]?.source.id}" sent the same message twice`),
          );
        } else if (!settle(id, message, input)) {
          heldBytes.add(message);
          collection.hold(partKey(input, id), message);
        }
      },
      inputEnded() {
        ended = fields.map(({ input }) => collection.hasEnded(input));
        for (const id of new Set(heldParts().map(({ envelope }) => envelope.id))) settle(id);
      },
    };
  }

  return { kind: "collector", waitsForEnd: false, needsSetAside: !options.partial, open };
}

export function fieldsOf({ fields }: NodeOptions<"JOIN">, { inputs }: PlanNode): Field[] {
  const parentIds = inputs.map(({ source }) => source.id);
  const named = fields ? Object.entries(fields) : parentIds.map((id) => [id, id] as const);
  return named.map(([name, parentId]) => ({
    label: `${JSON.stringify(name)}:`,
    parentId,
    input: parentIds.indexOf(parentId),
  }));
}

/** Where parents disagree on a key, the later field wins. */
function mergedMetadata(first: RawMessage, parts: Parts): Metadata {
  const { metadata } = first.envelope;
  if (parts.every((part) => !part || part.envelope.metadata === metadata)) return metadata;
  const fields = parts.flatMap((part) => (part ? Object.entries(readMetadata(part.envelope)) : []));
  return metadataOf(Object.fromEntries(fields), metadata);
}
