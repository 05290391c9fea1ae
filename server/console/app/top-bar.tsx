import { ArrowUpRight, LogOut } from "lucide-react";
import { type ReactNode, useContext } from "react";
import { Count } from "../ui/status.js";
import { links } from "./routes.js";
import { client, GRAPHQL_URL, storedKey } from "./server.js";
import { ThemeSwitch } from "./theme-switch.js";
import { useRead } from "./use-read.js";
import { ViewerContext } from "./viewer.js";

async function countApprovals(): Promise<number> {
  const answer = await client.request<{ approvals: { totalCount: number } }>("{ approvals { totalCount } }");
  return answer.approvals.totalCount;
}

function signOut(): void {
  storedKey.forget();
  location.reload();
}

export function TopBar({ section }: { section: string }): ReactNode {
  const { name, role } = useContext(ViewerContext);
  const { value: waiting } = useRead(["approvals"], countApprovals, { everyMs: 2000 });
  const current = (own: string): "page" | undefined => (own === section ? "page" : undefined);
  return (
    <header className="top-bar">
      <a className="brand" href={links.home()} aria-label="Millrace home">
        <img src="logo.svg" alt="" width={24} height={24} />
        <span>Millrace</span>
      </a>
      <nav aria-label="Sections">
        <a href={links.home()} aria-current={current("")}>
          Home
        </a>
        <a href={links.workflows()} aria-current={current("workflows")}>
          Workflows
        </a>
        <a href={links.executions()} aria-current={current("executions")}>
          Executions
        </a>
        <a href={links.approvals()} aria-current={current("approvals")}>
          Approvals
          <Count count={waiting} tone="waiting" />
        </a>
        <a href={links.schedules()} aria-current={current("schedules")}>
          Schedules
        </a>
        <a href={links.limits()} aria-current={current("limits")}>
          Limits
        </a>
      </nav>
      <a className="button quiet" href={GRAPHQL_URL} target="_blank" rel="noreferrer">
        GraphiQL <ArrowUpRight />
      </a>
      <ThemeSwitch />
      {name && (
        <p className="viewer">
          <span className="truncated">{name}</span> {role && <span className="tag">{role}</span>}
        </p>
      )}
      {storedKey.get() && (
        <button type="button" className="button quiet" onClick={signOut}>
          <LogOut /> Sign out
        </button>
      )}
    </header>
  );
}
