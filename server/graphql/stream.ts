import { MillraceError } from "../../sdk/client/errors.js";
import type { Context, Hold } from "./context.js";

/**
 * Makes a subscription of one of the engine's streams. A plain generator would not do: its `return` waits for
 * the next item, so a subscriber who left a quiet execution would be held for as long as that stays quiet.
 */
export function stream<Item>(
  context: Context,
  open: (signal: AbortSignal) => AsyncIterable<Item>,
  visible: (item: Item) => unknown = () => true,
): AsyncIterableIterator<Item> {
  let hold: Hold | undefined;

  async function* follow(): AsyncGenerator<Item, void> {
    hold = context.hold();
    const { signal } = hold;
    try {
      for await (const item of open(signal)) {
        if (signal.aborted) break;
        context.budget.renew();
        if (await visible(item)) yield item;
      }
      if (signal.reason instanceof MillraceError) throw signal.reason;
    } finally {
      hold.release();
    }
  }

  const items = follow();
  return {
    next: () => items.next(),
    return() {
      hold?.interrupt();
      return items.return();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
