import type { Activity } from "millrace/client";
import type { ReactNode } from "react";
import { links, type WorkflowAddress } from "../app/routes.js";
import { client } from "../app/server.js";
import { useRead } from "../app/use-read.js";
import type { Period } from "../executions/periods.js";
import { formatCount, formatDuration } from "../ui/numbers.js";
import { Section } from "../ui/section.js";
import { Loaded } from "../ui/states.js";

const shortTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

interface ActivityChartProps {
  address: Partial<WorkflowAddress>;
  period: Period;
}

/** The parts begin at round times, so a bar keeps its executions from one read to the next. */
function readActivity({ address, period: { ms, partMs } }: ActivityChartProps): Promise<Activity[]> {
  const end = (Math.floor(Date.now() / partMs) + 1) * partMs;
  return client.activity({
    ...address,
    root: true,
    createdAfter: new Date(end - ms),
    createdBefore: new Date(end),
    parts: ms / partMs,
  });
}

export function ActivityChart(props: ActivityChartProps): ReactNode {
  const reading = useRead(["activity", props], () => readActivity(props), { everyMs: 10_000 });
  return (
    <Section title="Starts, failures and duration">
      <div className="chart card">
        <Loaded reading={reading}>{(parts) => <Bars {...props} parts={parts} />}</Loaded>
      </div>
    </Section>
  );
}

function Bars({ address, period, parts }: ActivityChartProps & { parts: readonly Activity[] }): ReactNode {
  const sum = (field: "started" | "failed"): string =>
    formatCount(parts.reduce((total, part) => total + part[field], 0));
  const most = Math.max(...parts.map(({ started }) => started));
  const longest = Math.max(...parts.map(({ medianMs }) => medianMs ?? 0));
  const bar = (tone: string, value: number | null, top: number): ReactNode =>
    value ? <span data-tone={tone} style={{ height: `${(100 * value) / top}%` }} /> : null;
  return (
    <>
      <p className="legend">
        <span data-tone="running">{sum("started")} started</span>
        <span data-tone="failure">{sum("failed")} failed</span>
        <span data-tone="idle">Median duration of a success</span>
      </p>
      <div className="plot">
        <div className="axis muted">
          <span>{formatCount(most)}</span>
          <span>{formatDuration(longest)}</span>
        </div>
        {parts.map(({ from, started, failed, medianMs }) => {
          const to = new Date(Date.parse(from) + period.partMs).toISOString();
          const duration = medianMs === null ? "" : `, median ${formatDuration(medianMs)}`;
          const label = `${shortTime.format(new Date(from))}: ${formatCount(started)} started, ${formatCount(failed)} failed${duration}`;
          return (
            <a
              key={from}
              href={links.executions(address, { from, to, continued: "true" })}
              title={label}
              aria-label={label}
            >
              <div>
                {bar("running", started, most)}
                {bar("failure", failed, most)}
              </div>
              <div>{bar("idle", medianMs, longest)}</div>
            </a>
          );
        })}
      </div>
      <p className="times muted">
        <span>{shortTime.format(new Date(parts[0]?.from ?? 0))}</span>
        <span>Now</span>
      </p>
    </>
  );
}
