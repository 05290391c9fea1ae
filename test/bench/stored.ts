import { onEmpty } from "./probe.js";
import type { Benchmark } from "./report.js";

const storing =
  (what: string, name: string, atMost: number): Benchmark =>
  async (setting) => {
    const [figure] = await setting.medians(() => onEmpty(setting, "storage", name));
    return [{ what, figure, unit: "MB", target: { atMost } }];
  };

export const STORED: Record<string, Benchmark> = {
  agent: storing(
    "An agent whose turn is a child: 60 turns, a 234 kB transcript, 18,000 progress calls",
    "agent",
    5,
  ),
  polls: storing("200 polls of an unchanged 100 kB", "polls", 0.5),
  taps: storing("1 MB through 10 `tap`s", "taps", 1.2),
  "signal-data": storing("30 kB of signal data before a split of 1,000", "signalData", 0.3),
  async "retry-stored"(setting) {
    const { origin, fork } = await setting.medianFields(() =>
      onEmpty<{ origin: number; fork: number }>(setting, "storage", "retry"),
    );
    const against = { name: "its origin", figure: origin };
    return [
      {
        what: "`retryNode` of the last of 15,000 items",
        figure: fork,
        unit: "MB",
        against,
        target: { atMost: 0.1 },
      },
    ];
  },
};
