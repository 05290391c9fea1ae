import { randomUUID } from "node:crypto";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { textOf } from "../payloads/payload.js";
import type { Collector, NodeSetup } from "./behaviour.js";
import { HeldBytes } from "./held-bytes.js";
import type { RawMessage } from "./message.js";
import { combinePayloads, sharingWith } from "./payload-text.js";

type Member = { readonly message: RawMessage; readonly since: number };

export function aggregate({ size, timeoutMs }: NodeOptions<"AGGREGATE">, setup: NodeSetup): Collector {
  const { node, maxMessageBytes } = setup;
  return {
    kind: "collector",
    waitsForEnd: false,
    open(collection) {
      const members = (): IterableIterator<Member> => collection.held.values() as IterableIterator<Member>;
      // The length of the held payloads. It is at most their size in bytes.
      const restored = Array.from(members(), ({ message }) => message);
      let length = restored.reduce((sum, { payload }) => sum + payload.length, 0);
      let heldBytes = new HeldBytes(maxMessageBytes, restored.splice(0));

      /** `last` completes the batch. It is never held, so that a failure here leaves it to be delivered again. */
      const flush = (last?: RawMessage): void => {
        const messages = Array.from(members(), ({ message }) => message);
        if (last) messages.push(last);
        const [first] = messages;
        if (!first) return;
        const parts = messages.map(({ payload }) => textOf(payload));
        const payload = combinePayloads('{"items":[', parts, `],"count":${parts.length}}`, maxMessageBytes);
        if (typeof payload === "string") {
          const { traceId, priority } = first.envelope;
          const envelope = { id: randomUUID(), traceId, priority, timestamp: collection.now(), metadata: {} };
          collection.emit({
            envelope,
            payload: sharingWith(
              messages.map((each) => each.payload),
              payload,
            ),
          });
        }
        const keys = [...collection.held.keys()];
        for (const [place, message] of messages.entries()) {
          if (typeof payload !== "string") collection.fail(message, payload);
          if (place < keys.length) collection.release(keys[place] as string);
        }
        length = 0;
        heldBytes = new HeldBytes(maxMessageBytes);
      };

      const alarm = (): number | undefined => {
        if (timeoutMs === undefined) return undefined;
        const [first] = members();
        return first && first.since + timeoutMs;
      };

      return {
        take(message, _, position) {
          const now = collection.now();
          if (now >= (alarm() ?? Number.POSITIVE_INFINITY)) flush();
          length += message.payload.length;
          // A batch that is already too large fails now, so that it does not grow further.
          if (collection.held.size + 1 >= size || length > maxMessageBytes) flush(message);
          else {
            heldBytes.add(message);
            collection.hold(String(position), { message, since: now } satisfies Member);
          }
        },
        inputEnded() {
          if (node.inputs.every((_, input) => collection.hasEnded(input))) flush();
        },
        alarm,
        onAlarm: () => flush(),
      };
    },
  };
}
