const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

export interface Period {
  readonly label: string;
  readonly ms: number;
  /** The time that one bar of a chart stands for. */
  readonly partMs: number;
}

/** By the value of the parameter `since`. */
export const PERIODS: ReadonlyMap<string, Period> = new Map([
  ["1h", { label: "Last hour", ms: HOUR, partMs: 2 * MINUTE }],
  ["24h", { label: "Last 24 hours", ms: DAY, partMs: HOUR }],
  ["7d", { label: "Last 7 days", ms: 7 * DAY, partMs: 6 * HOUR }],
  ["30d", { label: "Last 30 days", ms: 30 * DAY, partMs: DAY }],
]);
