import type { DateTime } from "millrace/client";
import { type ReactNode, useEffect, useState } from "react";
import { formatDuration } from "./numbers.js";

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat("en");
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const formatTime = (at: DateTime): string => exact.format(new Date(at));

/** When something ended or, until it has, the present, renewed each second. */
export function useEndTime(endedAt: DateTime | null): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (endedAt) return;
    const timer = setInterval(() => tick((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, [endedAt]);
  return endedAt ? Date.parse(endedAt) : Date.now();
}

/** "5 minutes ago" or "in 3 days", with the exact time on hover. */
export function Moment({ at }: { at: DateTime }): ReactNode {
  const ahead = Date.parse(at) - useEndTime(null);
  const unit = UNITS.find(([, ms]) => Math.abs(ahead) >= ms);
  const near = ahead > 1000 ? "in under a minute" : "just now";
  return (
    <time dateTime={at} title={formatTime(at)}>
      {unit ? relative.format(Math.round(ahead / unit[1]), unit[0]) : near}
    </time>
  );
}

/** When something was done, and by whom if that is known. */
export function MomentBy({ at, by }: { at: DateTime; by: string | null }): ReactNode {
  return (
    <>
      <Moment at={at} />
      {by && ` by ${by}`}
    </>
  );
}

export function Elapsed({ from, to }: { from: DateTime; to: DateTime | null }): ReactNode {
  return formatDuration(useEndTime(to) - Date.parse(from));
}
