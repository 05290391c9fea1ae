import type { ContenderName } from "./contender.js";
import { onEmpty, runProbe, spawnProbe, stopProbe } from "./probe.js";
import type { Benchmark, Row } from "./report.js";
import { installPeer, type Setting } from "./setting.js";
import type { Workload } from "./workloads/compared.js";

type Measure = (setting: Setting, contender: ContenderName) => Promise<number>;

const probing =
  (name: string, parameters: object = {}): Measure =>
  (setting, contender) =>
    onEmpty(setting, "compared", name, { contender, ...parameters });

/** `theirs` is the same measure unless it is given. */
function compared(row: Omit<Row, "figure">, ours: Measure, theirs = ours): Benchmark {
  return async (setting) => {
    installPeer();
    const [figure, peer] = await setting.medians(
      () => ours(setting, "millrace"),
      () => theirs(setting, "dbos"),
    );
    return [{ ...row, figure, against: { name: "DBOS", figure: peer } }];
  };
}

const chainAt = (inFlight: number) => probing("chainRate", { inFlight });

const chainRow = (inFlight: number, atLeast: number) =>
  compared(
    { what: `10-step chain, ${inFlight} in flight`, unit: "steps/s", target: { atLeast } },
    chainAt(inFlight),
  );

const rateAndSize =
  (what: string, workload: Workload, inFlight: number, atLeast: number, kilobytes: number): Benchmark =>
  async (setting) => {
    installPeer();
    const measure = (contender: ContenderName) =>
      onEmpty<{ rate: number; kilobytes: number }>(setting, "compared", "rateAndSize", {
        contender,
        workload,
        inFlight,
      });
    const { rate, peerRate, size, peerSize } = await setting.medianFields(async () => {
      const [ours, theirs] = [await measure("millrace"), await measure("dbos")];
      return { rate: ours.rate, peerRate: theirs.rate, size: ours.kilobytes, peerSize: theirs.kilobytes };
    });
    return [
      {
        what: `${what}, ${inFlight} in flight`,
        figure: rate,
        unit: "steps/s",
        against: { name: "DBOS", figure: peerRate },
        target: { atLeast },
        stored: { figure: size, peer: peerSize, atMost: kilobytes },
      },
    ];
  };

const fanOutRow = (what: string, isFirst: boolean) =>
  compared({ what, unit: "items/s", target: { atLeast: 40 } }, probing("fanOutRate", { isFirst }));

const signalRow = (waited: string, waitedMs: number) =>
  compared(
    { what: `Signal to result, median, after a wait of ${waited}`, unit: "ms", target: { atMost: 1 / 2 } },
    probing("signalLatency", { waitedMs }),
  );

const recovery: Measure = (setting, contender) =>
  setting.withDatabase(async ({ databaseUrl }) => {
    const side = { contender, databaseUrl };
    const victim = spawnProbe<string[]>({
      module: "compared",
      name: "stuckChains",
      parameters: { ...side, count: 1000 },
    });
    const ids = await victim.result;
    await stopProbe(victim.child, "kill");
    return runProbe({ module: "compared", name: "recoverChains", parameters: { ...side, ids } });
  });

const overHttp: Measure = (setting) =>
  setting.withDatabase(({ databaseUrl }) =>
    runProbe({ module: "network", name: "httpChainRate", parameters: { databaseUrl } }),
  );

const embedded: Measure = (setting, contender) =>
  setting.withDatabase(({ dataDir }) =>
    runProbe({ module: "compared", name: "chainRate", parameters: { contender, dataDir, inFlight: 64 } }),
  );

export const AGAINST_PEER: Record<string, Benchmark> = {
  chain64: rateAndSize("10-step chain", "chain", 64, 18, 5),
  order: rateAndSize("An 8 kB order through 10 `assign` steps", "order", 64, 10, 16),
  transcript: rateAndSize("A `loop` that appends 1 kB to a transcript 200 times", "transcript", 16, 5, 600),
  parent: rateAndSize("A parent with two 3-step children in a row", "children", 64, 10, 10),
  chain256: chainRow(256, 15),
  chain16: chainRow(16, 8),
  latency: compared(
    { what: "One 10-step execution, median", unit: "ms", target: { atMost: 1 / 3 } },
    probing("chainLatency"),
  ),
  fanout: fanOutRow("Split, step and gather 10,000 items", false),
  "fanout-first": fanOutRow("The same, as the first execution in the process", true),
  signal: signalRow("0.2 s", 200),
  "signal-parked": signalRow("1.5 s, so that it is parked", 1500),
  async heap(setting) {
    installPeer();
    const [figure, peer] = await setting.medians(
      () => probing("waitingHeap", { count: 100_000 })(setting, "millrace"),
      () => probing("waitingHeap", { count: 10_000 })(setting, "dbos"),
    );
    const what = `Heap for 100,000 waiting executions (DBOS takes ${Math.round(peer)} MB for 10,000)`;
    return [{ what, figure, unit: "MB", target: { atMost: 10 } }];
  },
  recovery: compared(
    { what: "Restart to the end of 1,000 killed executions", unit: "s", target: { atMost: 1 / 4 } },
    recovery,
  ),
  http: compared(
    { what: "The chain through GraphQL over HTTP", unit: "steps/s", target: { atLeast: 6 } },
    overHttp,
    chainAt(64),
  ),
  embedded: compared(
    { what: "The chain on the embedded database, syncing", unit: "steps/s", target: { atLeast: 5 } },
    embedded,
    chainAt(64),
  ),
};
