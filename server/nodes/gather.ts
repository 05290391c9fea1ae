import { type JsonText, parseJson, stringifyJson } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import type { Collector, NodeSetup } from "./behaviour.js";
import type { RawMessage } from "./message.js";
import { combinePayloads } from "./payload-text.js";

interface Item {
  readonly place: number;
  readonly payload: JsonText;
}

/** For each message that it splits, the SPLITTER sends a marker: that message's envelope, and the split's name. */
export function gather(_: NodeOptions<"GATHER">, { node, maxMessageBytes }: NodeSetup): Collector {
  return {
    kind: "collector",
    waitsForEnd: true,
    open(collection) {
      const markers: RawMessage[] = [];
      const itemsBySplit = new Map<unknown, Item[]>();

      const emitList = ({ envelope, payload: name }: RawMessage): void => {
        const items = itemsBySplit.get(parseJson(name)) ?? [];
        const parts = items.sort((a, b) => a.place - b.place).map((item) => item.payload);
        const payload = combinePayloads("[", parts, "]", maxMessageBytes);
        if (typeof payload === "string") collection.emit({ envelope, payload });
        else collection.fail({ envelope, payload: stringifyJson(null) }, payload);
      };

      return {
        take(message, input) {
          if (node.inputs[input]?.pairing) {
            markers.push(message);
            return;
          }
          const { split, sequenceNumber: place = 0 } = message.envelope;
          const items = itemsBySplit.get(split) ?? [];
          items.push({ place, payload: message.payload });
          itemsBySplit.set(split, items);
        },
        inputEnded() {
          if (!node.inputs.every((_, input) => collection.hasEnded(input))) return;
          for (const marker of markers.splice(0)) emitList(marker);
          itemsBySplit.clear();
        },
      };
    },
  };
}
