import { type JsonText, parseJson, stringifyJson } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import type { Collector, Setting } from "./behaviour.js";
import type { Message } from "./message.js";
import { combinePayloads } from "./payload-text.js";

interface Item {
  readonly place: number;
  readonly payload: JsonText;
}

/** For each message that it splits, the SPLITTER sends a marker: that message's envelope, and the split's name. */
export function gather(_: NodeOptions<"GATHER">, { node, maxMessageBytes }: Setting): Collector {
  return {
    kind: "collector",
    waitsForEnd: true,
    open(collection) {
      const markers: Message[] = [];
      const itemsBySplit = new Map<unknown, Item[]>();

      const emitList = ({ envelope, payload: name }: Message): void => {
        const items = itemsBySplit.get(parseJson(name)) ?? [];
        const parts = items.sort((a, b) => a.place - b.place).map((item) => item.payload);
        const payload = combinePayloads("[", parts, "]", maxMessageBytes);
        if (typeof payload === "string") collection.emit({ envelope, payload });
        else collection.fail({ envelope, payload: stringifyJson(null) }, payload);
      };

      return {
        take(message, input) {
          const { split, sequenceNumber: place = 0 } = message.envelope;
          if (node.inputs[input]?.pairing) markers.push(message);
          else if (split === undefined) {
            collection.fail(
              message,
              new NonRetryableError("The message is not an item of this GATHER's split"),
            );
          } else {
            const item = { place, payload: message.payload };
            const items = itemsBySplit.get(split);
            if (items) items.push(item);
            else itemsBySplit.set(split, [item]);
          }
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
