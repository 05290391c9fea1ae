import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import type { DeployedWorkflow } from "millrace/client";
import type { ReactNode } from "react";
import { links, navigate } from "../app/routes.js";
import { client } from "../app/server.js";
import { DraftEditor } from "../form/draft-editor.js";
import { useDraft } from "../form/use-draft.js";

export function StartForm({
  workflow: { id, namespace, inputSchema },
}: {
  workflow: DeployedWorkflow;
}): ReactNode {
  const draft = useDraft(inputSchema);
  const start = useMutation({ mutationFn: async () => client.start(id, draft.value(), { namespace }) });
  const isBusy = start.isPending || start.isSuccess;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        start.mutate(undefined, { onSuccess: (execution) => navigate(links.execution(execution.id)) });
      }}
    >
      <DraftEditor
        title="Input"
        draft={draft}
        error={start.error}
        onChange={() => start.isError && start.reset()}
      />
      <button type="submit" className="button primary" disabled={isBusy}>
        <Play /> Start
      </button>
    </form>
  );
}
