import { X } from "lucide-react";
import type { DeployedWorkflow } from "millrace/client";
import { type ReactNode, useEffect, useRef } from "react";
import { navigate } from "../app/routes.js";
import { useNodeLink } from "../app/use-node-link.js";
import { JsonView } from "../ui/json-view.js";
import { kindOf } from "./node-kinds.js";

export type NodeDefinition = DeployedWorkflow["definition"]["nodes"][number];

interface NodePanelProps {
  node: NodeDefinition;
  badge?: ReactNode;
  children: ReactNode;
}

/** The selected node, beside the graph. It takes the focus, and Escape closes it and gives the focus back. */
export function NodePanel({ node: { nodeId, type }, badge, children }: NodePanelProps): ReactNode {
  const { label, icon: Icon } = kindOf(type);
  const closed = useNodeLink().linkTo(null);
  const panel = useRef<HTMLElement>(null);
  useEffect(() => panel.current?.focus(), []);

  function close(): void {
    document.querySelector<HTMLElement>("[data-node][aria-current]")?.focus();
    navigate(closed);
  }

  return (
    <aside
      ref={panel}
      className="side"
      data-scroll={`node ${nodeId}`}
      tabIndex={-1}
      aria-label={`Node ${nodeId}`}
      onKeyDown={({ key, target }) => key === "Escape" && !(target as Element).closest("dialog") && close()}
    >
      <header className="node-header">
        <Icon className="kind" />
        <div>
          <h2>{nodeId}</h2>
          <p className="muted">{label}</p>
        </div>
        {badge}
        <button
          type="button"
          className="button quiet square"
          aria-label="Close"
          title="Close (Esc)"
          onClick={close}
        >
          <X />
        </button>
      </header>
      {children}
    </aside>
  );
}

export function NodeOptions({ node: { config = {} } }: { node: NodeDefinition }): ReactNode {
  if (Object.keys(config).length === 0) return <p className="muted">This node sets no options.</p>;
  return <JsonView name="Options" value={config} />;
}
