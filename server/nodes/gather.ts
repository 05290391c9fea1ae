import { type JsonText, stringifyJson } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { changedText, type Payload, readValue, textOf } from "../payloads/payload.js";
import type { Collector, NodeSetup } from "./behaviour.js";
import { GatheredList } from "./gathered-list.js";
import { HeldBytes } from "./held-bytes.js";
import type { RawMessage } from "./message.js";
import { checkCombined, combinedTooLarge } from "./payload-text.js";

/** The items of one split that have arrived. */
interface List {
  /** Null once the list is too large, after which its items are only counted. */
  items: GatheredList | null;
  /** Its first large item, which the others may have much in common with. */
  large?: Payload;
  count: number;
}

/** About what an item takes in memory besides its payload. */
const ITEM_BYTES = 32;
const COMPACT_EVERY = 128;

const emptyList = (): List => ({ items: new GatheredList(), count: 0 });

/** For each message that it splits, the SPLITTER sends a marker: that message's envelope, and the split's name. */
export function gather(_: NodeOptions<"GATHER">, { node, maxMessageBytes }: NodeSetup): Collector {
  return {
    kind: "collector",
    waitsForEnd: true,
    open(collection) {
      const markers: RawMessage[] = [];
      const lists = new Map<unknown, List>();
      const held = new HeldBytes(maxMessageBytes);

      /** The list of each item that has yet to be compacted. */
      const uncompacted: GatheredList[] = [];

      const add = (list: List, { envelope, payload }: RawMessage): void => {
        const { items } = list;
        if (items) {
          const text = textOf(payload);
          if (items.length + text.length > maxMessageBytes) {
            held.addBytes(-items.length - list.count * ITEM_BYTES);
            list.items = null;
          } else {
            held.addBytes(text.length + 1 + ITEM_BYTES);
            items.add(envelope.sequenceNumber ?? 0, text);
            if (uncompacted.push(items) === COMPACT_EVERY)
              for (const each of uncompacted.splice(0)) each.compact();
          }
        }
        if (typeof payload === "object") list.large ??= payload;
        list.count++;
      };

      const emitList = ({ envelope, payload: name }: RawMessage): void => {
        const { items, count, large } = lists.get(readValue(name)) ?? emptyList();
        const payload = items
          ? checkCombined(`[${items.text()}]` as JsonText, count, maxMessageBytes)
          : combinedTooLarge(count, maxMessageBytes);
        if (typeof payload === "string")
          collection.emit({ envelope, payload: large ? changedText(payload, large) : payload });
        else collection.fail({ envelope, payload: stringifyJson(null) }, payload);
      };

      return {
        take(message, input) {
          if (node.inputs[input]?.pairing) {
            held.add(message);
            markers.push(message);
            return;
          }
          const { split } = message.envelope;
          const list = lists.get(split) ?? emptyList();
          lists.set(split, list);
          add(list, message);
        },
        inputEnded() {
          if (!node.inputs.every((_, input) => collection.hasEnded(input))) return;
          for (const marker of markers.splice(0)) emitList(marker);
          lists.clear();
        },
      };
    },
  };
}
