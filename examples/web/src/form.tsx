import { type FormEvent, type ReactNode, useState } from "react";

interface FormProps {
  send(fields: FormData): Promise<unknown>;
  children: ReactNode;
}

/** A form that is disabled while it is being sent, and shows the reason for a refusal. */
export function Form({ send, children }: FormProps) {
  const [isSending, setSending] = useState(false);
  const [refusal, setRefusal] = useState<string>();

  async function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const fields = new FormData(event.currentTarget, (event.nativeEvent as SubmitEvent).submitter);
    setSending(true);
    setRefusal(undefined);
    await send(fields).catch((error: Error) => setRefusal(error.message));
    setSending(false);
  }

  return (
    <form onSubmit={submit}>
      <fieldset disabled={isSending}>{children}</fieldset>
      {refusal && <p role="alert">{refusal}</p>}
    </form>
  );
}
