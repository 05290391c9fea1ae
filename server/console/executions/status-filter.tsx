import { type ExecutionFilter, type ExecutionStatus, FAILED_STATUSES } from "millrace/client";
import type { ReactNode } from "react";
import { links, useRoute } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { formatShortCount } from "../ui/numbers.js";
import { HELD_TONE, type Tone } from "../ui/status.js";

interface StatusGroup {
  readonly label: string;
  readonly statuses: readonly ExecutionStatus[];
  readonly held?: true;
  /** Only a group with a tone is counted. The rest hold nearly all executions, and are costly to count. */
  readonly tone?: Tone;
}

const GROUPS: readonly StatusGroup[] = [
  { label: "All", statuses: [] },
  { label: "Queued", statuses: ["QUEUED"], tone: "idle" },
  { label: "Running", statuses: ["RUNNING"], tone: "running" },
  { label: "Waiting", statuses: ["WAITING"], tone: "waiting" },
  { label: "Held", statuses: [], held: true, tone: HELD_TONE },
  { label: "Failed", statuses: FAILED_STATUSES, tone: "failure" },
  { label: "Aborted", statuses: ["ABORTED"], tone: "aborted" },
  { label: "Cancelled", statuses: ["CANCELLED"] },
  { label: "Succeeded", statuses: ["SUCCESS"] },
];

export function StatusFilter({
  filter: { status = [], held: showsHeld, ...workflow },
}: {
  filter: ExecutionFilter;
}): ReactNode {
  const route = useRoute();
  const { value: counts } = useRead(
    ["status counts", workflow],
    () =>
      Promise.all(
        GROUPS.map(
          ({ statuses, held, tone }) =>
            tone && client.countExecutions({ ...workflow, ...(held ? { held } : { status: statuses }) }),
        ),
      ),
    { everyMs: 3000 },
  );
  return (
    <nav className="segments" aria-label="Status">
      {GROUPS.map(({ label, statuses, held, tone }, index) => {
        const count = counts?.[index];
        return (
          <a
            key={label}
            href={links.changing(route, { status: statuses.join(), held: held && "true", after: null })}
            aria-current={statuses.join() === status.join() && held === showsHeld ? "true" : undefined}
          >
            {label}
            {tone && (
              <span className="count" data-tone={count ? tone : "idle"}>
                {count !== undefined && formatShortCount(count)}
              </span>
            )}
          </a>
        );
      })}
    </nav>
  );
}
