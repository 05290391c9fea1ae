import { type LiveCommand, useCommand } from "millrace/react";
import { useEffect, useRef } from "react";
import { statusAfter } from "../../../sdk/react/intents.js";
import { announce } from "./announcements.js";
import { navigate } from "./routes.js";

/** What a command did. */
export interface Done {
  /** A sentence for the person who sent it. */
  readonly text: string;
  /** The link to what it made, which is shown next. */
  readonly next?: string;
}

export function failureTitle(label: string, error: Error): string {
  return `${label} ${statusAfter(error) === "unconfirmed" ? "was not confirmed" : "did not go ahead"}`;
}

/**
 * A command whose success is announced. The caller shows a failure, unless the person has left it by then. `name`
 * identifies the command, so that its idempotency key outlasts the page.
 */
export function useAction<Input>(
  label: string,
  name: readonly unknown[],
  perform: (input: Input, options: { readonly idempotencyKey: string }) => Promise<Done>,
): LiveCommand<Input, Done> {
  const isShown = useRef(false);
  useEffect(() => {
    isShown.current = true;
    return () => {
      isShown.current = false;
    };
  }, []);

  return useCommand(
    async (input: Input, options) => {
      try {
        const done = await perform(input, options);
        announce("success", done.text);
        if (done.next && isShown.current) navigate(done.next);
        return done;
      } catch (thrown) {
        const error = thrown as Error;
        if (!isShown.current) announce("failure", `${failureTitle(label, error)}. ${error.message}`);
        throw error;
      }
    },
    { name: JSON.stringify(name) },
  );
}
