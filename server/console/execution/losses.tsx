import type { ExecutionState, NodeRun } from "millrace/client";
import type { ReactNode } from "react";
import { client } from "../app/server.js";
import { useNodeLink } from "../app/use-node-link.js";
import { useRead } from "../app/use-read.js";
import type { Mark } from "../graph/elements.js";
import { Notice } from "../ui/notice.js";
import { formatShortCount } from "../ui/numbers.js";

/** The messages that did not go on from a node as usual. */
export function lossesOf({ nodeId, dropped, setAside }: NodeRun): Mark[] {
  const marks: Mark[] = [];
  if (dropped > 0) marks.push({ nodeId, text: `${formatShortCount(dropped)} dropped`, tone: "failure" });
  if (setAside > 0) marks.push({ nodeId, text: `${formatShortCount(setAside)} set aside`, tone: "waiting" });
  return marks;
}

const describe = ({ text, nodeId }: Mark): string => `${text} at ${nodeId}`;

/** The first loss of an execution that has ended, for its row in a list. Each takes a request. */
export function LossNote({ id }: { id: string }): ReactNode {
  const { value: losses = [] } = useRead(["losses", id], async () =>
    (await client.get(id).nodes()).flatMap(lossesOf),
  );
  const [first, second] = losses;
  return (
    first && (
      <span className="badge" data-tone={first.tone}>
        {describe(first)}
        {second && ", and more"}
      </span>
    )
  );
}

/** The nodes that dropped messages or set them aside, which an execution's status does not tell. */
export function Losses({ execution: { nodes } }: { execution: ExecutionState }): ReactNode {
  const { linkTo } = useNodeLink();
  const losses = nodes.flatMap(lossesOf);
  if (losses.length === 0) return null;
  return (
    <Notice tone={losses.some(({ tone }) => tone === "failure") ? "failure" : "waiting"}>
      <strong>Not every message went through</strong>
      {losses.map((loss) => (
        <p key={describe(loss)}>
          <a href={linkTo(loss.nodeId)}>{describe(loss)}</a>
        </p>
      ))}
    </Notice>
  );
}
