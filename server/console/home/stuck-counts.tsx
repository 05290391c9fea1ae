import { type ExecutionFilter, FAILED_STATUSES } from "millrace/client";
import type { ReactNode } from "react";
import { links, type WorkflowAddress } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { formatShortCount } from "../ui/numbers.js";
import { HELD_TONE, type Tone } from "../ui/status.js";

interface Tile {
  readonly label: string;
  readonly hint: string;
  readonly tone: Tone;
  readonly filter: ExecutionFilter;
}

const TILES: readonly Tile[] = [
  {
    label: "Failed",
    hint: "Not retried, of any age",
    tone: "failure",
    filter: { status: FAILED_STATUSES, root: true },
  },
  { label: "Held", hint: "No server has their graph", tone: HELD_TONE, filter: { held: true } },
  { label: "Aborted", hint: "Awaiting a resume", tone: "aborted", filter: { status: ["ABORTED"] } },
  { label: "Paused", hint: "Until they are unpaused", tone: HELD_TONE, filter: { paused: true } },
  { label: "Failed undos", hint: "Failed or held", tone: "failure", filter: { undoBlocked: true } },
];

/** How many executions will not go on unless somebody acts. */
export function StuckCounts({ address }: { address: Partial<WorkflowAddress> }): ReactNode {
  const { value: counts } = useRead(
    ["stuck counts", address],
    () =>
      Promise.all(
        TILES.map(({ filter }) => client.countExecutions({ ...address, ...filter, continued: false })),
      ),
    { everyMs: 3000 },
  );
  function linkTo({ root, ...fields }: ExecutionFilter): string {
    const parameters = Object.fromEntries(
      Object.entries(fields).map(([name, value]) => [name, String(value)]),
    );
    return links.executions(address, { ...parameters, children: root ? null : "true" });
  }
  return (
    <ul className="tiles">
      {TILES.map(({ label, hint, tone, filter }, index) => {
        const count = counts?.[index];
        return (
          <li key={label} className="card" data-tone={count ? tone : "idle"}>
            <a className="covering" href={linkTo(filter)}>
              {label} <strong>{count === undefined ? "…" : formatShortCount(count)}</strong>
            </a>
            <span className="muted">{hint}</span>
          </li>
        );
      })}
    </ul>
  );
}
