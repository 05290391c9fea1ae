import { FAILED_STATUSES } from "millrace/client";
import type { ReactNode } from "react";
import { links, useRoute } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import { Count, HELD_TONE, type Tone } from "../ui/status.js";
import { filterNow, type ListFilter } from "./list-filter.js";

type StatusFields = Pick<ListFilter, "status" | "held" | "paused">;

interface StatusGroup {
  readonly label: string;
  readonly fields: StatusFields;
  /** Only a group with a tone is counted. The rest hold nearly all executions, and are costly to count. */
  readonly tone?: Tone;
}

const GROUPS: readonly StatusGroup[] = [
  { label: "All", fields: {} },
  { label: "Queued", fields: { status: ["QUEUED"] }, tone: "idle" },
  { label: "Running", fields: { status: ["RUNNING"] }, tone: "running" },
  { label: "Waiting", fields: { status: ["WAITING"] }, tone: "waiting" },
  { label: "Held", fields: { held: true }, tone: HELD_TONE },
  { label: "Paused", fields: { paused: true }, tone: HELD_TONE },
  { label: "Failed", fields: { status: FAILED_STATUSES }, tone: "failure" },
  { label: "Aborted", fields: { status: ["ABORTED"] }, tone: "aborted" },
  { label: "Cancelled", fields: { status: ["CANCELLED"] } },
  { label: "Succeeded", fields: { status: ["SUCCESS"] } },
];

export function withoutStatus({ status: _, held: __, paused: ___, ...rest }: ListFilter): ListFilter {
  return rest;
}

export function StatusFilter({ filter }: { filter: ListFilter }): ReactNode {
  const route = useRoute();
  const rest = withoutStatus(filter);
  const { value: counts } = useRead(
    ["status counts", rest],
    () =>
      Promise.all(
        GROUPS.map(({ fields, tone }) => tone && client.countExecutions({ ...filterNow(rest), ...fields })),
      ),
    { everyMs: 3000 },
  );
  const linkTo = ({ status, held, paused }: StatusFields): string =>
    links.changing(route, {
      status: status?.join(),
      held: held?.toString(),
      paused: paused?.toString(),
      after: null,
    });
  return (
    <nav className="segments" aria-label="Status">
      {GROUPS.map(({ label, fields, tone }, index) => (
        <a key={label} href={linkTo(fields)} aria-current={linkTo(fields) === linkTo(filter) || undefined}>
          {label}
          {tone && <Count count={counts?.[index]} tone={tone} />}
        </a>
      ))}
    </nav>
  );
}
