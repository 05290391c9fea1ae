import { useMutation } from "@tanstack/react-query";
import type { LucideIcon } from "lucide-react";
import { type ReactNode, useId, useRef } from "react";
import { links, navigate } from "../app/routes.js";
import { isRefusal, reads } from "../app/server.js";
import { ErrorNotice } from "../ui/notice.js";

/** Returns the execution to show next. */
type Send = () => Promise<{ readonly id: string }>;

export interface Command {
  readonly label: string;
  readonly icon: LucideIcon;
  readonly isPrimary?: boolean;
  readonly send: Send;
  /** What will happen. A command that has this is confirmed before it is sent. */
  readonly warning?: string;
  /** Controls for its options, which the dialog shows. */
  readonly fields?: ReactNode;
  /** Another way to go on after a refusal, if there is one. */
  readonly alternative?: (refusal: Error) => { label: string; send: Send } | undefined;
}

interface CommandButtonProps {
  executionId: string;
  command: Command;
}

/** A button, and a dialog for the confirmation and for the reason of a refusal. */
export function CommandButton({ executionId, command }: CommandButtonProps): ReactNode {
  const { label, icon: Icon, isPrimary, send, warning, fields, alternative } = command;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const { mutate, error, isPending, reset } = useMutation({
    mutationFn: (send: Send) => send(),
    onSuccess({ id }) {
      void reads.invalidateQueries({ queryKey: ["aftermath"] });
      dialog.current?.close();
      // A slow answer must not pull the reader back from another page.
      if (location.hash.startsWith(links.execution(executionId))) navigate(links.execution(id));
    },
    onError: () => dialog.current?.showModal(),
  });
  // The server may have acted on a command whose answer was lost.
  const outcome = isRefusal(error, "UNAVAILABLE") ? "was not confirmed" : "did not go ahead";
  const next = error ? alternative?.(error) : warning && { label, send };
  return (
    <>
      <button
        type="button"
        className={isPrimary ? "button primary" : "button"}
        aria-disabled={isPending}
        onClick={() => isPending || (warning ? dialog.current?.showModal() : mutate(send))}
      >
        <Icon /> <span className="truncated">{label}</span>
      </button>
      <dialog ref={dialog} className="card" aria-labelledby={titleId} onClose={() => error && reset()}>
        <div className="stack">
          <h2 id={titleId}>{error ? `${label} ${outcome}` : `${label}?`}</h2>
          {error && <ErrorNotice error={error} />}
          {fields}
          {(!error || fields) && <p className="muted">{warning}</p>}
          <div className="actions">
            <button type="button" className="button" onClick={() => dialog.current?.close()}>
              {error ? "Close" : "Not now"}
            </button>
            {next && (
              <button
                type="button"
                className="button primary"
                disabled={isPending}
                onClick={() => mutate(next.send)}
              >
                {next.label}
              </button>
            )}
          </div>
        </div>
      </dialog>
    </>
  );
}
