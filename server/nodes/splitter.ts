import { randomUUID } from "node:crypto";
import { EvaluationError } from "../../sdk/expression/index.js";
import {
  type Json,
  type JsonObject,
  type JsonText,
  parseJson,
  stringifyJson,
} from "../../sdk/format/json.js";
import { MAX_SPLIT_ITEMS } from "../../sdk/format/limits.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { encodePayload } from "../../sdk/format/payload.js";
import { DEFAULT_PORT, SPLIT_PORT } from "../../sdk/format/plan.js";
import type { NodeHandler, NodeSetup, Task } from "./behaviour.js";
import { compileEvaluator, evaluatingHandler } from "./evaluation.js";
import type { Emission } from "./message.js";
import type { MessageView } from "./message-view.js";

// Enough for MAX_SPLIT_ITEMS.
const INDEX_DIGITS = 5;

interface Split {
  readonly payloads: readonly JsonText[];
  readonly metadata: JsonObject;
}

export function splitter(options: NodeOptions<"SPLITTER">, setup: NodeSetup): NodeHandler {
  const { node, maxMessageBytes } = setup;
  const itemsOf = compileEvaluator(options.itemsPath, setup);
  const metadataOf = compileHeaderMapping(options, setup);
  const isGathered = node.outputs.some((link) => link.pairing);

  const evaluate = (view: MessageView, task: Task): Split => {
    const items = itemsOf(view, task);
    if (items === null) {
      const source = typeof options.itemsPath === "string" ? options.itemsPath : "the function's result";
      throw new EvaluationError(`There is nothing to split, because ${source} is null`);
    }
    if (Array.isArray(items) && items.length > MAX_SPLIT_ITEMS) {
      throw new EvaluationError(
        `A list of ${items.length} items is past the limit of ${MAX_SPLIT_ITEMS} for one split. Split it into pages, and then split those`,
      );
    }
    const payloads = Array.from(Array.isArray(items) ? items : [items], (item) =>
      encodePayload(item, maxMessageBytes),
    );
    return { payloads, metadata: metadataOf(view, task) };
  };

  return evaluatingHandler(options, setup, evaluate, ({ payloads, metadata }, { message }, task) => {
    const { id: correlationId, traceId, priority } = message.envelope;
    const split = isGathered ? task.key : undefined;
    const sequenceSize = payloads.length;
    const timestamp = task.now();
    // The items' ids differ only at the end. A UUID apiece is slow to make and to collect.
    const stem = randomUUID().slice(0, -INDEX_DIGITS);
    const emissions = payloads.map((payload, index): Emission => {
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
    if (split !== undefined) {
      emissions.unshift({
        port: SPLIT_PORT,
        message: { envelope: message.envelope, payload: stringifyJson(split) },
      });
    }
    return emissions;
  });
}

function compileHeaderMapping(
  { headerMapping = {}, strictMode, errorPort }: NodeOptions<"SPLITTER">,
  setup: NodeSetup,
): (view: MessageView, task: Task) => JsonObject {
  const mappings = Object.entries(headerMapping).map(([key, source]) => ({
    key,
    evaluate: compileEvaluator(source, setup),
  }));
  if (mappings.length === 0) return (view) => view.metadata;
  return (view, task) => {
    const added: [string, Json][] = [];
    for (const { key, evaluate } of mappings) {
      try {
        added.push([key, parseJson(encodePayload(evaluate(view, task), setup.maxMessageBytes))]);
      } catch (error) {
        if (strictMode || errorPort !== undefined) throw error;
      }
    }
    return { ...view.metadata, ...Object.fromEntries(added) };
  };
}
