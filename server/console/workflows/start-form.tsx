import { Play } from "lucide-react";
import type { DeployedWorkflow, Json } from "millrace/client";
import type { ReactNode } from "react";
import { links } from "../app/routes.js";
import { client } from "../app/server.js";
import { failureTitle, useAction } from "../app/use-action.js";
import { shortId } from "../executions/execution-link.js";
import { DraftEditor } from "../form/draft-editor.js";
import { problemsOf } from "../form/fields.js";
import { useDraft } from "../form/use-draft.js";
import { ErrorNotice } from "../ui/notice.js";

export function StartForm({ workflow }: { workflow: DeployedWorkflow }): ReactNode {
  const { id, namespace, inputSchema } = workflow;
  const name = ["start", namespace, id];
  const draft = useDraft(name, inputSchema);
  const { status, error, send } = useAction("Start", name, async (input: Json | undefined, options) => {
    const execution = await client.start(id, input, { ...options, namespace });
    return { text: `Started ${shortId(execution.id)}.`, next: links.execution(execution.id) };
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const read = draft.read();
        if (read) void send(read.value);
      }}
    >
      <DraftEditor title="Input" draft={draft} refusal={error} />
      <button type="submit" className="button primary" aria-disabled={status === "sending"}>
        <Play /> Start
      </button>
      {error && problemsOf(error).length === 0 && (
        <ErrorNotice error={error} title={failureTitle("Start", error)}>
          {status === "unconfirmed" &&
            "It may have started. With the same input, Start does not start it twice."}
        </ErrorNotice>
      )}
    </form>
  );
}
