import { type JsonText, stringifyJson } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { changedText, type Payload, readValue, textOf } from "../payloads/payload.js";
import type { Collector, NodeSetup } from "./behaviour.js";
import { HeldBytes } from "./held-bytes.js";
import type { RawMessage } from "./message.js";
import { combinedTooLarge, combinePayloads } from "./payload-text.js";

interface Item {
  readonly place: number;
  readonly payload: JsonText;
}

/** What has come of one split. */
interface List {
  /** Null once the list is too large, after which its items are only counted. */
  items: Item[] | null;
  /** Its first large item, which the others may have much in common with. */
  large?: Payload;
  count: number;
  /** Of the payloads, each with its comma. */
  bytes: number;
}

/** About what an `Item` takes in memory besides its payload. */
const ITEM_BYTES = 32;
const UNCOPIED_ITEMS = 10_000;

const emptyList = (): List => ({ items: [], count: 0, bytes: 0 });

/** For each message that it splits, the SPLITTER sends a marker: that message's envelope, and the split's name. */
export function gather(_: NodeOptions<"GATHER">, { node, maxMessageBytes }: NodeSetup): Collector {
  return {
    kind: "collector",
    waitsForEnd: true,
    open(collection) {
      const markers: RawMessage[] = [];
      const lists = new Map<unknown, List>();
      const held = new HeldBytes(maxMessageBytes);

      let taken = 0;

      const add = (list: List, { envelope, payload }: RawMessage): void => {
        if (list.items) {
          const text = textOf(payload);
          if (list.bytes + text.length > maxMessageBytes) {
            held.remove(list.bytes + list.count * ITEM_BYTES);
            list.items = null;
          } else {
            held.add(text.length + 1 + ITEM_BYTES);
            list.bytes += text.length + 1;
            // A payload that was read back is a slice of its journal row, and would keep all of that in memory.
            const kept = ++taken > UNCOPIED_ITEMS ? (Buffer.from(text).toString() as JsonText) : text;
            list.items.push({ place: envelope.sequenceNumber ?? 0, payload: kept });
          }
        }
        if (typeof payload === "object") list.large ??= payload;
        list.count++;
      };

      const emitList = ({ envelope, payload: name }: RawMessage): void => {
        const { items, count, large } = lists.get(readValue(name)) ?? emptyList();
        const parts = items?.sort((a, b) => a.place - b.place).map((item) => item.payload);
        const payload = parts
          ? combinePayloads("[", parts, "]", maxMessageBytes)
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
