import { randomUUID } from "node:crypto";
import { EvaluationError } from "../../sdk/expression/index.js";
import { type Json, parseJson, stringifyJson } from "../../sdk/format/json.js";
import { MAX_OUTPUT_BYTES, MAX_SPLIT_ITEMS } from "../../sdk/format/limits.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { encodePayload } from "../../sdk/format/payload.js";
import { DEFAULT_PORT, SPLIT_PORT } from "../../sdk/format/plan.js";
import type { NodeHandler, NodeSetup, Outcome, Task } from "./behaviour.js";
import { compileEvaluator, evaluatingHandler } from "./evaluation.js";
import { RecordedError } from "./failure.js";
import { tooMuchOutput } from "./handler.js";
import { type Emission, type Metadata, metadataOf, type RawMessage } from "./message.js";
import type { MessageView } from "./message-view.js";
import { type Part, type Refusal, SplitItems } from "./split-items.js";

// Enough for MAX_SPLIT_ITEMS.
const INDEX_DIGITS = 5;
// About what an item's envelope takes, apart from its metadata.
const ENVELOPE_BYTES = 200;

/** What the envelopes of one message's items have in common. */
type Split = {
  /** The items' ids differ only at the end. A UUID apiece is slow to make and to collect. */
  readonly stem: string;
  readonly size: number;
  readonly timestamp: number;
  readonly metadata: Metadata;
  /** For a gather, if it has one. */
  readonly name?: string;
};

export function splitter(options: NodeOptions<"SPLITTER">, setup: NodeSetup): NodeHandler {
  const { node, maxMessageBytes } = setup;
  const itemsOf = compileEvaluator(options.itemsPath, setup);
  const itemMetadata = compileHeaderMapping(options, setup);
  const isGathered = node.outputs.some((link) => link.pairing);

  function begin(view: MessageView, task: Task): Outcome {
    const found = itemsOf(view, task);
    if (found === null) {
      const source = typeof options.itemsPath === "string" ? options.itemsPath : "the function's result";
      throw new EvaluationError(`There is nothing to split, because ${source} is null`);
    }
    const list: readonly unknown[] = Array.isArray(found) ? found : [found];
    if (list.length > MAX_SPLIT_ITEMS) {
      throw new EvaluationError(
        `A list of ${list.length} items is past the limit of ${MAX_SPLIT_ITEMS} for one split. Split it into pages, and then split those`,
      );
    }
    const metadata = itemMetadata(view, task);
    const stem = randomUUID().slice(0, -INDEX_DIGITS);
    const split = {
      stem,
      size: list.length,
      timestamp: task.now(),
      metadata,
      ...(isGathered && { name: task.key }),
    };
    const items = new SplitItems(
      list,
      view.message.payload,
      maxMessageBytes,
      ENVELOPE_BYTES + JSON.stringify(metadata).length,
    );
    const whole = items.whole();
    if (whole) return emissionsOf(view.message, split, whole);
    return { state: split, waitFor: { kind: "parts", parts: items.parts(node.id) } };
  }

  /** Returns an error for a list that is too large, which is a failure whatever `strictMode` says. */
  function evaluate(view: MessageView, task: Task): Outcome | Error {
    const { answer, state } = task;
    if (answer?.kind === "part") {
      const emit = emissionsOf(view.message, state as Split, answer.part as Part);
      return answer.rest.length === 0
        ? emit
        : { emit, state, waitFor: { kind: "parts", parts: answer.rest } };
    }
    if (answer?.kind !== "partsRefused") return begin(view, task);
    const { failure, retryable } = answer.refusal as Refusal;
    if (!failure) return tooMuchOutput(MAX_OUTPUT_BYTES);
    throw Object.assign(new RecordedError(failure), { retryable });
  }

  return evaluatingHandler(options, setup, evaluate, (outcome) => {
    if (outcome instanceof Error) throw outcome;
    return outcome;
  });
}

function emissionsOf(
  message: RawMessage,
  { stem, size: sequenceSize, timestamp, metadata, name: split }: Split,
  { first, payloads }: Part,
): Emission[] {
  const { id: correlationId, traceId, priority } = message.envelope;
  const emissions = payloads.map((payload, offset): Emission => {
    const index = first + offset;
    const id = stem + index.toString(16).padStart(INDEX_DIGITS, "0");
    const sequenceNumber = index + 1;
    const envelope = {
      id,
      traceId,
      correlationId,
      sequenceNumber,
      sequenceSize,
      priority,
      timestamp,
      metadata,
      split,
    };
    return { port: DEFAULT_PORT, message: { envelope, payload } };
  });
  if (split !== undefined && first === 0)
    emissions.unshift({
      port: SPLIT_PORT,
      message: { envelope: message.envelope, payload: stringifyJson(split) },
    });
  return emissions;
}

function compileHeaderMapping(
  { headerMapping = {}, strictMode, errorPort }: NodeOptions<"SPLITTER">,
  setup: NodeSetup,
): (view: MessageView, task: Task) => Metadata {
  const mappings = Object.entries(headerMapping).map(([key, source]) => ({
    key,
    evaluate: compileEvaluator(source, setup),
  }));
  if (mappings.length === 0) return (view) => view.message.envelope.metadata;
  return (view, task) => {
    const added: [string, Json][] = [];
    for (const { key, evaluate } of mappings) {
      try {
        added.push([key, parseJson(encodePayload(evaluate(view, task), setup.maxMessageBytes))]);
      } catch (error) {
        if (strictMode || errorPort !== undefined) throw error;
      }
    }
    return metadataOf({ ...view.metadata, ...Object.fromEntries(added) }, view.message.envelope.metadata);
  };
}
