import { MillraceError } from "../../sdk/model/errors.js";
import { Budget } from "./budget.js";
import type { Context, LongRequest } from "./context.js";

const IDLE_CHECK_MS = 15_000;

interface Feed<Item> {
  /** Throws unless the caller may subscribe. */
  demand(context: Context): Promise<unknown>;
  open(signal: AbortSignal): AsyncIterable<Item>;
  visible?(item: Item): unknown;
}

/**
 * Passes items on for as long as `check` succeeds. It runs after each wait for an item, so nothing that happened
 * after a logout is sent, and items that were read together share one check.
 */
async function* whilePermitted<Item>(
  items: AsyncIterable<Item>,
  check: () => Promise<void>,
  { interrupt }: LongRequest,
): AsyncGenerator<Item, void> {
  let refusal: { readonly error: unknown } | undefined;
  const idle = setInterval(() => {
    check().catch((error: unknown) => {
      refusal = { error };
      interrupt();
    });
  }, IDLE_CHECK_MS);
  let hasWaited = true;
  let turn: NodeJS.Immediate | undefined;
  try {
    for await (const item of items) {
      clearImmediate(turn);
      if (hasWaited) await check();
      idle.refresh();
      yield item;
      hasWaited = false;
      turn = setImmediate(() => {
        hasWaited = true;
      });
    }
    if (refusal) throw refusal.error;
  } finally {
    clearInterval(idle);
  }
}

/**
 * Turns one of the engine's streams into a subscription. A plain generator is not enough: its `return` waits for the
 * next item, so after a subscriber left an idle execution, its resources would not be released.
 */
export async function stream<Item>(
  context: Context,
  { demand, open, visible = () => true }: Feed<Item>,
): Promise<AsyncIterableIterator<Item>> {
  await demand(context);
  const { reauthenticate } = context.access;
  let request: LongRequest | undefined;

  async function check(): Promise<void> {
    await reauthenticate?.();
    // The check has its own budget, so that it does not fail because the last response used up the shared one.
    await demand({ ...context, budget: new Budget() });
  }

  async function* follow(): AsyncGenerator<Item, void> {
    request = context.openLongRequest();
    const { signal } = request;
    try {
      for await (const item of reauthenticate ? whilePermitted(open(signal), check, request) : open(signal)) {
        if (signal.aborted) break;
        context.budget.renew();
        if (await visible(item)) yield item;
      }
      if (signal.reason instanceof MillraceError) throw signal.reason;
    } finally {
      request.release();
    }
  }

  const items = follow();
  const subscription: AsyncIterableIterator<Item> = {
    next: () => items.next(),
    return() {
      request?.interrupt();
      return items.return();
    },
    [Symbol.asyncIterator]: () => subscription,
  };
  return subscription;
}
