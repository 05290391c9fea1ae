import { v7 as uniqueKey } from "uuid";
import { isUnavailable, ServerError } from "../client/network/transport.js";

/** `unconfirmed` means that no answer came, so the command may or may not have taken effect. */
export type CommandStatus = "sending" | "done" | "refused" | "unconfirmed";

/** For this long after it is confirmed, the same command counts as the second click of a double click. */
const REPEAT_MS = 2000;

interface Intent {
  readonly idempotencyKey: string;
  wasUnconfirmed?: boolean;
  confirmedAt?: number;
}

const intents = new Map<string, Intent>();

export function statusAfter(error: unknown): Extract<CommandStatus, "refused" | "unconfirmed"> {
  return isUnavailable(error) || error instanceof ServerError ? "unconfirmed" : "refused";
}

/** Calls `send` with an idempotency key, which is the same for an equal `description` until a call is confirmed. */
export async function sendOnce<Result>(
  description: readonly unknown[],
  send: (idempotencyKey: string) => Promise<Result>,
): Promise<Result> {
  for (const [name, { confirmedAt }] of intents)
    if (confirmedAt !== undefined && Date.now() - confirmedAt > REPEAT_MS) intents.delete(name);
  const name = JSON.stringify(description);
  const intent = intents.get(name) ?? { idempotencyKey: uniqueKey() };
  intents.set(name, intent);
  try {
    const result = await send(intent.idempotencyKey);
    intent.confirmedAt ??= Date.now();
    return result;
  } catch (error) {
    intent.wasUnconfirmed ||= statusAfter(error) === "unconfirmed";
    if (!intent.wasUnconfirmed) intents.delete(name);
    throw error;
  }
}
