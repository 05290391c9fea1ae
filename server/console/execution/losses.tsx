import type { ExecutionState } from "millrace/client";
import type { ReactNode } from "react";
import { useNodeLink } from "../app/use-node-link.js";
import { Notice } from "../ui/notice.js";
import { lossesOf } from "./use-marks.js";

/** The nodes that dropped messages or set them aside, which an execution's status does not tell. */
export function Losses({ execution: { nodes } }: { execution: ExecutionState }): ReactNode {
  const { linkTo } = useNodeLink();
  const losses = nodes.flatMap(lossesOf);
  if (losses.length === 0) return null;
  return (
    <Notice tone={losses.some(({ tone }) => tone === "failure") ? "failure" : "waiting"}>
      <strong>Not every message went through</strong>
      {losses.map(({ nodeId, text }) => (
        <p key={nodeId + text}>
          <a href={linkTo(nodeId)}>
            {text} at {nodeId}
          </a>
        </p>
      ))}
    </Notice>
  );
}
