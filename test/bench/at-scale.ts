import assert from "node:assert/strict";
import path from "node:path";
import { onEmpty, runProbe } from "./probe.js";
import type { Benchmark, Row } from "./report.js";
import { storeKeyed } from "./store-keyed.js";

const inScale = <Result = number>(name: string, parameters: object) =>
  runProbe<Result>({ module: "scale", name, parameters });

const FLAT = { atMost: 1.5 };

const lastTenth =
  (what: string, name: string): Benchmark =>
  async (setting) => {
    const { first, last } = await setting.medianFields(() =>
      onEmpty<{ first: number; last: number }>(setting, "scale", name),
    );
    return [
      {
        what: `${what}: each of the last tenth`,
        figure: last,
        unit: "ms",
        against: { name: "first tenth", figure: first },
        target: FLAT,
      },
    ];
  };

const subscribers =
  (executions: number): Benchmark =>
  async (setting) => {
    const [figure] = await setting.medians(() =>
      onEmpty(setting, "network", "subscriberDelay", { executions }),
    );
    const what = `Step to subscriber, 99th percentile, 1,000 WebSockets on ${executions.toLocaleString("en")} executions`;
    return [{ what, figure, unit: "ms", target: { atMost: 100 } }];
  };

const tooling =
  (what: string, name: string, atMost: number, parameters = {}): Benchmark =>
  async (setting) => {
    const [figure] = await setting.medians(() =>
      setting.withDatabase((location) =>
        runProbe({ module: "tooling", name, parameters: { ...location, ...parameters } }),
      ),
    );
    return [{ what, figure, unit: "s", target: { atMost } }];
  };

const beside =
  (what: string, name: string): Benchmark =>
  async (setting) => {
    const [figure] = await setting.medians(() => onEmpty(setting, "fairness", name));
    return [
      { what: `The slowest 3-step execution beside ${what}`, figure, unit: "ms", target: { atMost: 250 } },
    ];
  };

const besideMany =
  (what: string, name: string, many: number): Benchmark =>
  async (setting) => {
    const few = many / 100;
    const [figure, usual] = await setting.medians(
      () => onEmpty(setting, "beside-many", name, { count: many }),
      () => onEmpty(setting, "beside-many", name, { count: few }),
    );
    return [
      { what, figure, unit: "ms", against: { name: `at ${few}`, figure: usual }, target: { atMost: 2 } },
    ];
  };

const chainWith =
  (what: string, kind: string, atLeast: number): Benchmark =>
  async (setting) => {
    const [figure, plain] = await setting.medians(
      () => onEmpty(setting, "keys", "chainRate", { kind }),
      () => onEmpty(setting, "keys", "chainRate", { kind: "plain" }),
    );
    const against = { name: "without", figure: plain };
    return [{ what: `The chain with ${what}`, figure, unit: "steps/s", against, target: { atLeast } }];
  };

export const AT_SCALE: Record<string, Benchmark> = {
  async items(setting) {
    const costOf = (items: number) =>
      setting.medianFields(() =>
        onEmpty<{ microseconds: number; residentMegabytes: number }>(setting, "scale", "manyItems", {
          items,
        }),
      );
    const against = { name: "at 10,000", figure: (await costOf(10_000)).microseconds };
    const rows: Row[] = [];
    for (const items of [100_000, 1_000_000]) {
      const { microseconds, residentMegabytes } = await costOf(items);
      const what = `${items.toLocaleString("en")} items through split, filter, step and aggregate`;
      rows.push({ what, figure: microseconds, unit: "µs an item", against, target: FLAT });
      rows.push({
        what: "The same, peak resident memory",
        figure: residentMegabytes,
        unit: "MB",
        target: { atMost: 400 },
      });
    }
    return rows;
  },
  "beside-split": beside("a split and gather of 1,000,000", "besideSplit"),
  "beside-timers": beside("100,000 due timers", "besideTimers"),
  "open-waits": besideMany("One of a parked execution's 10,000 open waits answered", "openWaits", 10_000),
  "busy-keys": besideMany("A limited execution beside 20,000 busy keys", "busyKeys", 20_000),
  "many-workflows": besideMany("A deploy beside 2,000 workflows", "manyWorkflows", 2000),
  feeds: besideMany(
    "An execution beside 1,000 subscribers each of `approvals` and `executions`",
    "subscribers",
    1000,
  ),
  loop: lastTenth("A loop of 10,000 iterations", "longLoop"),
  approvals: lastTenth(
    "1,000 approvals in one execution, with a 3 ms pause in which it parks",
    "manyApprovals",
  ),
  "stored-million": (setting) =>
    setting.withDatabase(async ({ databaseUrl }) => {
      assert.equal(await inScale("storeEnded", { databaseUrl, count: 1_000_000 }), 1_000_001);
      type Figures = { steps: number; firstPage: number };
      const both = await setting.medianFields(async () => {
        const empty = await onEmpty<Figures>(setting, "scale", "rateAndFirstPage");
        return {
          ...(await inScale<Figures>("rateAndFirstPage", { databaseUrl })),
          emptySteps: empty.steps,
          emptyPage: empty.firstPage,
        };
      });
      return [
        {
          what: "The chain, with 1,000,000 ended executions stored",
          figure: both.steps,
          unit: "steps/s",
          against: { name: "empty", figure: both.emptySteps },
          target: { atLeast: 1 / 1.5 },
        },
        {
          what: "The same, first page of executions",
          figure: both.firstPage,
          unit: "ms",
          against: { name: "empty", figure: both.emptyPage },
          target: FLAT,
        },
      ];
    }),
  keyed: chainWith("a key and two tags", "keyed", 0.7),
  limited: chainWith("a shared limit on each step, which is never reached", "limited", 0.5),
  async search(setting) {
    const kinds = {
      key: "a key",
      tags: "two tags, one of them rare",
      common: "a tag that all have",
      time: "a span of time",
    };
    const among = (count: number) =>
      setting.withDatabase(async ({ databaseUrl }) => {
        await storeKeyed(databaseUrl, count);
        const probe = { module: "keys", name: "searches", parameters: { databaseUrl, count } };
        return setting.medianFields(() => runProbe<Record<string, number>>(probe));
      });
    const [few, many] = [await among(10_000), await among(1_000_000)];
    return Object.entries(kinds).map(([kind, what]) => ({
      what: `A search among 1,000,000 executions for ${what}`,
      figure: many[kind] as number,
      unit: "ms",
      against: { name: "at 10,000", figure: few[kind] as number },
      target: { atMost: 2 },
    }));
  },
  subscribers: subscribers(1000),
  audience: subscribers(10),
  async idle(setting) {
    const figure = await onEmpty(setting, "scale", "idleStatements", {
      logFile: path.join(setting.cluster.folder, "log"),
    });
    return [{ what: "Idle, with 100,000 waiting", figure, unit: "statements/s", target: { atMost: 10 } }];
  },
  serve: tooling("`serve` to first answer, existing data on PostgreSQL", "firstAnswer", 2),
  "serve-embedded": tooling("The same on the embedded database", "firstAnswer", 2, {
    databaseUrl: undefined,
  }),
  codegen: tooling("Codegen of 50 workflows", "codegen", 5),
  typecheck: tooling("Type-check of a 200-node workflow, slowest of six shapes", "typeCheck", 3),
};

export const SOAK: Record<string, Benchmark> = {
  async soak(setting) {
    const samples = await onEmpty<Record<"steps" | "heap" | "resident", number>[]>(setting, "scale", "soak", {
      minutes: 10,
    });
    const lastAgainstFirst = (field: keyof (typeof samples)[number]) => ({
      figure: samples.at(-1)?.[field] ?? Number.NaN,
      against: { name: "first minute", figure: samples[0]?.[field] ?? Number.NaN },
    });
    return [
      {
        what: "The chain in its tenth minute",
        unit: "steps/s",
        ...lastAgainstFirst("steps"),
        target: { atLeast: 1 / 1.5 },
      },
      { what: "The same, heap", unit: "MB", ...lastAgainstFirst("heap"), target: FLAT },
      { what: "The same, resident memory", unit: "MB", ...lastAgainstFirst("resident"), target: FLAT },
    ];
  },
};
