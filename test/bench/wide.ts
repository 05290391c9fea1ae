import type { ContenderName } from "./contender.js";
import { range } from "./measuring.js";
import { runProbe, spawnProbe, stopProbe } from "./probe.js";
import type { Benchmark } from "./report.js";
import { installPeer, type Setting } from "./setting.js";
import { CASES } from "./workloads/growth.js";

const growth = Object.entries(CASES).map(([name, { what, unit, usual }]): [string, Benchmark] => [
  name,
  async (setting) => {
    const costs = await setting.medianFields(() =>
      setting.withDatabase(({ databaseUrl }) =>
        runProbe<{ usual: number; tenfold: number }>({
          module: "growth",
          name: "costs",
          parameters: { name, databaseUrl },
        }),
      ),
    );
    const against = { name: `at ${usual.toLocaleString("en")}`, figure: costs.usual };
    return [{ what, figure: costs.tenfold, unit: `µs/${unit}`, against, target: { atMost: 1.5 } }];
  },
]);

const chainRate = (contender: ContenderName, databaseUrl: string, inFlight = 64) =>
  runProbe({ module: "compared", name: "chainRate", parameters: { contender, databaseUrl, inFlight } });

const withServers = (setting: Setting, count: number) =>
  setting.withDatabase(async ({ databaseUrl }) => {
    const rates = await Promise.all(range(count).map(() => chainRate("millrace", databaseUrl, 128 / count)));
    return rates.reduce((sum, each) => sum + each);
  });

const overSlowLink = (setting: Setting, contender: ContenderName) =>
  setting.withDatabase(async ({ databaseUrl }) => {
    const link = spawnProbe<string>({ module: "slow-link", name: "slowLink", parameters: { databaseUrl } });
    return chainRate(contender, await link.result).finally(() => stopProbe(link.child));
  });

export const WIDE: Record<string, Benchmark> = {
  ...Object.fromEntries(growth),
  async "two-servers"(setting) {
    const [figure, one] = await setting.medians(
      () => withServers(setting, 2),
      () => withServers(setting, 1),
    );
    return [
      {
        what: "The chain on two servers, 128 in flight in all",
        figure,
        unit: "steps/s",
        against: { name: "one server", figure: one },
      },
    ];
  },
  async "slow-link"(setting) {
    installPeer();
    const [figure, peer] = await setting.medians(
      () => overSlowLink(setting, "millrace"),
      () => overSlowLink(setting, "dbos"),
    );
    return [
      {
        what: "The chain, 64 in flight, with 2 ms added to each round trip",
        figure,
        unit: "steps/s",
        against: { name: "DBOS", figure: peer },
      },
    ];
  },
};
