import { useId, useRef, useState } from "react";
import { type CommandStatus, sendOnce, statusAfter } from "./intents.js";

export interface UseCommandOptions {
  /** Commands with one name share their idempotency keys, which then outlast the component. */
  readonly name?: string;
}

export interface LiveCommand<Input, Result> {
  /** Undefined until it is first sent. */
  readonly status: CommandStatus | undefined;
  readonly result: Result | undefined;
  /** Why it was refused or is unconfirmed. */
  readonly error: Error | undefined;
  /** Never rejects. Resolves to undefined if it failed, or was ignored because an earlier call is being sent. */
  readonly send: (input: Input) => Promise<Result | undefined>;
  /** Forgets the outcome. An unconfirmed command keeps its idempotency key. */
  readonly reset: () => void;
}

/**
 * A command that a person sends, with its outcome. An equal input gets the same idempotency key until the server has
 * confirmed it, so neither a double click nor a second try after a lost answer takes effect twice.
 */
export function useCommand<Input, Result>(
  perform: (input: Input, options: { readonly idempotencyKey: string }) => Promise<Result>,
  { name }: UseCommandOptions = {},
): LiveCommand<Input, Result> {
  const ownName = useId();
  const isSending = useRef(false);
  const [{ status, result, error }, setOutcome] = useState<{
    status?: CommandStatus;
    result?: Result;
    error?: Error;
  }>({});

  async function send(input: Input): Promise<Result | undefined> {
    if (isSending.current) return undefined;
    isSending.current = true;
    setOutcome({ status: "sending" });
    try {
      const result = await sendOnce(["command", name ?? ownName, input], (idempotencyKey) =>
        perform(input, { idempotencyKey }),
      );
      setOutcome({ status: "done", result });
      return result;
    } catch (error) {
      setOutcome({ status: statusAfter(error), error: error as Error });
      return undefined;
    } finally {
      isSending.current = false;
    }
  }

  function reset(): void {
    if (!isSending.current) setOutcome({});
  }

  return { status, result, error, send, reset };
}
