import type { LucideIcon } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { ErrorNotice } from "../ui/notice.js";
import { type Done, failureTitle, useAction } from "./use-action.js";

type Send = (options: { readonly idempotencyKey: string }) => Promise<Done>;

export interface Command {
  readonly label: string;
  /** Identifies a command whose label changes. The default is the label. */
  readonly id?: string;
  readonly icon: LucideIcon;
  readonly isPrimary?: boolean;
  readonly send: Send;
  /** What will happen. A command that has this is confirmed before it is sent. */
  readonly warning?: string;
  /** Controls for its options, which the dialog shows. */
  readonly fields?: ReactNode;
  /** Called when it asks for confirmation. */
  readonly onAsk?: () => void;
  /** Whether it cannot be confirmed yet. */
  readonly isUnready?: boolean;
  /** Another way to go on after a refusal, if there is one. */
  readonly alternative?: (refusal: Error) => { label: string; send: Send } | undefined;
}

interface CommandButtonsProps {
  /** What the commands act on. */
  subject: readonly string[];
  /** False stands for one that does not apply now. */
  commands: readonly (Command | false)[];
}

/** A button that no longer applies stays in its place, disabled, and new ones come last. */
export function CommandButtons({ subject, commands }: CommandButtonsProps): ReactNode {
  const [offered] = useState(() => new Map<string, Command>());
  for (const command of commands) if (command) offered.set(command.id ?? command.label, command);
  return Array.from(offered, ([id, command]) => (
    <CommandButton key={id} subject={subject} command={command} applies={commands.includes(command)} />
  ));
}

interface CommandButtonProps extends Pick<CommandButtonsProps, "subject"> {
  command: Command;
  applies: boolean;
}

/** A button, and a dialog for the confirmation and for a failure. */
function CommandButton({ subject, command, applies }: CommandButtonProps): ReactNode {
  const { label, icon: Icon, isPrimary, warning, fields, onAsk, isUnready, alternative } = command;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const chosen = useRef(command.send);
  const { status, error, send, reset } = useAction(label, [label, ...subject], (_: null, options) =>
    chosen.current(options),
  );
  useEffect(() => {
    if (error) dialog.current?.showModal();
  }, [error]);

  const isSending = status === "sending";
  async function run(way: Send): Promise<void> {
    if (isSending) return;
    chosen.current = way;
    if (await send(null)) dialog.current?.close();
  }
  function ask(): void {
    onAsk?.();
    dialog.current?.showModal();
  }
  function nextStep(): { label: string; send: Send } | undefined {
    if (status === "unconfirmed") return { label: "Try again", send: chosen.current };
    return error ? alternative?.(error) : command;
  }

  const next = nextStep();
  const isMoot = !applies && !error && !isSending;
  return (
    <>
      <button
        type="button"
        className={isPrimary && applies ? "button primary" : "button"}
        aria-disabled={isSending || !applies}
        onClick={() => applies && (warning ? ask() : run(command.send))}
      >
        <Icon /> <span className="truncated">{label}</span>
      </button>
      <dialog ref={dialog} className="card" aria-labelledby={titleId} onClose={reset}>
        <div className="stack">
          <h2 id={titleId}>{error ? failureTitle(label, error) : `${label}?`}</h2>
          {error && <ErrorNotice error={error} />}
          {status === "unconfirmed" && (
            <p className="muted">The server may have carried it out. Trying again does not do it twice.</p>
          )}
          {fields}
          {(!error || fields) && <p className="muted">{warning}</p>}
          <div className="actions">
            {isSending && <p className="muted">Sending…</p>}
            {isMoot && <p className="muted">This no longer applies.</p>}
            <button type="button" className="button" onClick={() => dialog.current?.close()}>
              {error || isSending ? "Close" : "Not now"}
            </button>
            {next && (
              <button
                // Another step is another control, on which the second click of a double click is dropped.
                key={next.label}
                type="button"
                className="button primary"
                aria-disabled={isSending || isMoot || isUnready}
                onClick={() => isMoot || isUnready || run(next.send)}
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
