import { Compass } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { ApprovalsPage } from "../approvals/approvals-page.js";
import { OperationPage } from "../bulk/operation-page.js";
import { OperationsPage } from "../bulk/operations-page.js";
import { ExecutionPage } from "../execution/execution-page.js";
import { ExecutionsPage } from "../executions/executions-page.js";
import { HomePage } from "../home/home-page.js";
import { Empty, Loaded } from "../ui/states.js";
import { LimitsPage } from "../workflows/limits-page.js";
import { SchedulesPage } from "../workflows/schedules-page.js";
import { WorkflowPage } from "../workflows/workflow-page.js";
import { WorkflowsPage } from "../workflows/workflows-page.js";
import { Announcements } from "./announcements.js";
import { KeyPrompt } from "./key-prompt.js";
import { links, useRoute } from "./routes.js";
import { client } from "./server.js";
import { TopBar } from "./top-bar.js";
import { useRead } from "./use-read.js";
import { readViewer, ViewerContext } from "./viewer.js";

export function App(): ReactNode {
  const viewer = useRead(["viewer"], () => readViewer(client));
  return (
    <Loaded reading={viewer}>
      {(known) =>
        known ? (
          <ViewerContext value={known}>
            <Shell />
          </ViewerContext>
        ) : (
          <KeyPrompt />
        )
      }
    </Loaded>
  );
}

function Shell(): ReactNode {
  const [section = "", ...names] = useRoute().path;
  const address = JSON.stringify([section, ...names]);

  // As after a page load, the keyboard goes on from the top of the new page.
  const main = useRef<HTMLElement>(null);
  const focused = useRef(address);
  useEffect(() => {
    if (focused.current !== address) main.current?.focus({ preventScroll: true });
    focused.current = address;
  }, [address]);

  return (
    <>
      <TopBar section={section} />
      <main key={address} ref={main} tabIndex={-1} data-scroll={address}>
        {pageAt(section, names)}
      </main>
      <Announcements />
    </>
  );
}

function pageAt(section: string, [first, second]: readonly string[]): ReactNode {
  if (section === "") return <HomePage />;
  if (section === "workflows" && !first) return <WorkflowsPage />;
  if (section === "workflows" && first && second)
    return <WorkflowPage namespace={first} workflowId={second} />;
  if (section === "executions") return first ? <ExecutionPage id={first} /> : <ExecutionsPage />;
  if (section === "approvals") return <ApprovalsPage />;
  if (section === "bulk") return first ? <OperationPage id={first} /> : <OperationsPage />;
  if (section === "schedules") return <SchedulesPage />;
  if (section === "limits") return <LimitsPage />;
  return (
    <Empty icon={Compass} title="There is no such page">
      Check the address, or go to the <a href={links.workflows()}>workflows</a>.
    </Empty>
  );
}
