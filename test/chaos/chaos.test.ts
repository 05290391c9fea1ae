import { isDeepStrictEqual } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BUSINESS_IDS } from "../recovery/support/business-workflows.js";
import { auditEffects } from "../recovery/support/effects-audit.js";
import { auditRepeats, groupBy } from "../recovery/support/repeats.js";
import { STORY_NAMES } from "../recovery/support/stories.js";
import { skipFor } from "../support/databases.js";
import { range } from "../support/engines.js";
import { IS_LONG } from "../support/mode.js";
import { findPostgres } from "../support/postgres-cluster.js";
import {
  type Aftermath,
  drain,
  peakLimitedCalls,
  peakTransfers,
  readAftermath,
  type Stored,
  withFirstId,
} from "./aftermath.js";
import { prepareDeploys } from "./deploys.js";
import { type Act, type FaultName, play, possibleFaults } from "./faults.js";
import { LINE_IDS, otherThan } from "./generations.js";
import { recordLeases } from "./leases.js";
import { type Load, startLoad, type Told } from "./load.js";
import { graphOf, isMove, replayLine } from "./moves.js";
import { HARMLESS, longScript, SHORT } from "./scripts.js";
import { POISON_LIVES, SERVERS, type Stage, setStage } from "./stage.js";
import { amountOf, prepareTraffic, type Traffic } from "./traffic-load.js";
import { PAGES, RATE } from "./traffic-workflows.js";
import { CONCURRENCY, generationOfVersion, TRANSFERS_PER_ACCOUNT } from "./workflows.js";

// The seed fixes the load and the order of the faults. What each fault hits is left to timing.
const seed = process.env.CHAOS_SEED ?? "1";
const script = IS_LONG ? longScript(Number(process.env.CHAOS_SHARE ?? 1)) : SHORT;
const TIME_LIMIT_MS = 360_000 + script.storm.ms * 3;

describe(`${SERVERS} servers under load and faults, with seed ${seed}`, { timeout: TIME_LIMIT_MS }, () => {
  if (!findPostgres()) return skipFor("PostgreSQL's binaries");
  const fired: FaultName[] = [];
  const summary: Record<string, number | string> = { seed };
  let stage: Stage;
  let told: Told;
  let stories: Load["stories"];
  let traffic: Traffic;
  let aftermath: Aftermath;
  let audit: ReturnType<typeof auditEffects>;
  let abortedByHarmless: number;

  beforeAll(async () => {
    const began = Date.now();
    stage = await setStage(seed);
    await stage.until("the servers to start", () => stage.fleet.members().length === SERVERS);
    await recordLeases(stage.cluster.primaryUrl());
    traffic = await prepareTraffic(stage);
    const load = startLoad(stage, traffic, script);
    ({ told, stories } = load);

    const deploy = await prepareDeploys(stage, load, script.restartsOldServers);
    const playAct = (act: Act) => play(stage, act, { ...script, deploy }, fired);
    const playDeploys = async () => {
      await playAct(script.deploys);
      // The last one holds executions too. They go on once one server has their graph again.
      stage.fleet.add(otherThan(stage.fleet.generationAt(0)));
    };
    await playAct(HARMLESS);
    abortedByHarmless = await stage.client.countExecutions({ status: ["ABORTED"] });
    await Promise.all([playAct(script.storm), playDeploys()]);

    await load.end();
    if (told.errors.length > 0) throw new AggregateError(told.errors.slice(0, 5), "Callers were refused.");
    summary["resumed by hand"] = await drain(stage, stories.open);
    await stage.until("the subscribers to see the end", load.subscribersAreDone);
    aftermath = await readAftermath(stage);
    audit = auditEffects({
      effects: aftermath.effects,
      executions: aftermath.executions.filter(({ workflowId }) => BUSINESS_IDS.includes(workflowId)),
      started: stories.started,
      hasStaleServers: true,
    });
    Object.assign(summary, {
      seconds: Math.round((Date.now() - began) / 1000),
      starts: told.starts.size,
      signals: told.signals,
      "stories with keys, races and undo": stories.finished.length,
      "executions under a shared limit": traffic.told.limited.length,
      "debounced starts": traffic.told.debounced.length,
      "payments committed": traffic.told.payments.length,
      "transactions rolled back": traffic.told.rollbacks,
      undos: aftermath.effects.filter(({ kind }) => kind === "undone").length,
      "executions, with children and resumes": aftermath.executions.length,
      aborted: aftermath.executions.filter(({ status }) => status === "ABORTED").length,
      "side effects": aftermath.ledger.length,
      subscribers: told.streams.size,
    });
  }, TIME_LIMIT_MS);

  afterAll(async () => {
    await traffic?.close();
    await stage?.strike();
    summary.faults = fired.length;
    for (const [name, { length }] of groupBy(fired.toSorted(), String)) summary[`  ${name}`] = length;
    const lines = Object.entries(summary).map(([name, value]) => `${name.padEnd(40)}${value}`);
    process.stdout.write(`\n${lines.join("\n")}\n\n`);
  });

  const chainsIn = (workflowId: string) =>
    [...aftermath.chains.values()].filter(([first]) => first?.workflowId === workflowId);

  test("every kind of fault fired, and work that they hit was resumed to its end", () => {
    expect(new Set(fired)).toEqual(new Set(possibleFaults(stage)));
    const resumed = [...aftermath.chains.values()].filter((chain) => chain.at(-1)?.status === "SUCCESS");
    const resumes = resumed.reduce((sum, chain) => sum + chain.length - 1, 0);
    summary["successful resumes"] = resumes;
    expect(resumes).toBeGreaterThanOrEqual(script.resumes);
  });

  test("outages, lost answers, a blocked event loop and a deploy by clean stops abort nothing", () => {
    expect(abortedByHarmless).toBe(0);
  });

  test("every acknowledged start made exactly one execution, and nothing else made any", () => {
    const loaded = new Set([...told.starts.values()].map(({ workflowId }) => workflowId));
    const started = [...loaded].flatMap(chainsIn).map(([first]) => first?.id);
    expect(told.starts.size).toBeGreaterThanOrEqual(script.executions);
    expect(started.sort()).toEqual([...told.starts.keys()].sort());
    expect(chainsIn("stateful-child")).toHaveLength(chainsIn("stateful").length * 2);
  });

  test("every execution ends with the reference result, in which each acknowledged signal counts once", () => {
    const wrong = [...told.starts]
      .filter(([, job]) => "expected" in job)
      .map(([id, { expected }]) => ({ expected, ...aftermath.chains.get(id)?.at(-1) }))
      .filter(({ status, result, expected }) => status !== "SUCCESS" || !isDeepStrictEqual(result, expected));
    summary["lost, stuck or wrong"] = wrong.length;
    expect(told.signals).toBeGreaterThan(0);
    expect(wrong.slice(0, 5)).toEqual([]);
  });

  test("every story ends as it should, with each signal to its key counted once", () => {
    expect(stories.errors.slice(0, 5)).toEqual([]);
    expect(new Set(stories.finished)).toEqual(new Set(STORY_NAMES));
  });

  test.each([
    ["no two executions with one key worked at the same time", "sharedKeys"],
    ["only an acknowledged start, a resume or continueAsNew made an execution with a key", "notStarted"],
    ["every effect of an execution that did not succeed was undone", "notUndone"],
    ["each undo waited for those of the work that followed from its step", "outOfOrder"],
    ["nothing was undone for an execution that succeeded", "undoneAfterSuccess"],
    ["onEnd ran after the undo of every execution that no other continued", "wrongOnEnd"],
  ] as const)("%s", (_, violations) => {
    expect(audit[violations].slice(0, 5)).toEqual([]);
  });

  test("a changed workflow ends with the result of the old graph up to each move and the new one from there", () => {
    const wrong = LINE_IDS.flatMap((lineId) =>
      chainsIn(lineId).flatMap((chain) => {
        const { id, input, version, status, result } = chain.at(-1) as Stored;
        const { expected, problems } = replayLine(
          lineId,
          input.n,
          aftermath.histories.get(id) ?? [],
          version,
        );
        const isRight = status === "SUCCESS" && isDeepStrictEqual(result, expected) && problems.length === 0;
        return isRight ? [] : { id, lineId, status, result, expected, problems };
      }),
    );
    summary["wrong after a change"] = wrong.length;
    expect(wrong.slice(0, 5)).toEqual([]);
  });

  test("no function ran in a graph that it was not loaded with", () => {
    const versions = new Map(aftermath.executions.map(({ id, version }) => [id, version]));
    const strays = aftermath.ledger.filter((entry) => {
      const events = aftermath.histories.get(entry.executionId);
      const version = versions.get(entry.executionId) as string;
      return events && graphOf(entry, events, version) !== stage.fleet.generationOf(entry.pid);
    });
    expect(strays.slice(0, 5)).toEqual([]);
  });

  test("executions moved in both directions, and never while a server with their graph had a lease", () => {
    // A successor's history begins with a copy of its origin's, so the last has every move once.
    const moves = [...aftermath.chains.values()].flatMap((chain) => {
      const { id } = chain.at(-1) as Stored;
      return (aftermath.histories.get(id) ?? []).filter(isMove).map((move) => ({ id, ...move }));
    });
    const early = moves.filter(({ at, fromVersion }) =>
      aftermath.leases.some(
        ({ pid, from, to }) =>
          stage.fleet.generationOf(pid) === generationOfVersion(fromVersion) &&
          from < Date.parse(at) &&
          Date.parse(at) + 1 < (to ?? Number.POSITIVE_INFINITY),
      ),
    );
    summary.moves = moves.length;
    expect(new Set(moves.map(({ toVersion }) => generationOfVersion(toVersion)))).toEqual(new Set([1, 2]));
    expect(early.slice(0, 5)).toEqual([]);
  });

  test("executions of both generations were held, and every one went on", () => {
    const held = aftermath.executions.filter(({ id }) => told.held.has(id));
    summary["held and released"] = held.length;
    const refunds = held.filter(({ workflowId }) => workflowId === "refund");
    expect(new Set(refunds.map(({ version }) => generationOfVersion(version)))).toEqual(new Set([1, 2]));
    expect(aftermath.executions.filter(({ held, endedAt }) => held || endedAt === null)).toEqual([]);
  });

  test("no recorded attempt ran twice, and a crash repeated at most a node's concurrency", async () => {
    const { violations, repeats } = await auditRepeats({ ...aftermath, concurrency: CONCURRENCY });
    summary["side effects repeated"] = repeats;
    expect(violations.slice(0, 20)).toEqual([]);
  });

  test("the limit was reached and never exceeded", () => {
    expect(peakTransfers(aftermath.executions, aftermath.ledger)).toBe(TRANSFERS_PER_ACCOUNT);
  });

  /** How each execution of a workflow ended, by the id that its start was given. */
  const endsIn = (workflowId: string) =>
    new Map(
      chainsIn(workflowId).map((chain) => [
        chain[0]?.id,
        chain.at(-1)?.status === "SUCCESS" ? chain.at(-1)?.result : chain.at(-1),
      ]),
    );

  test("the shared rate was reached and never exceeded, and all that waited for it finished", () => {
    expect(peakLimitedCalls(aftermath)).toBe(RATE.max);
    expect(endsIn("limited")).toEqual(new Map(traffic.told.limited.map((id) => [id, range(PAGES)])));
  });

  test("every debounced execution ran, with the input of the last start that was given it", () => {
    const { debounced } = traffic.told;
    const lastInputs = new Map(debounced.map(({ id, ...input }) => [id, input]));
    expect(endsIn("debounced")).toEqual(lastInputs);
    expect(lastInputs.size).toBeLessThan(debounced.length);
  });

  test("a start and a signal took effect only if their transaction committed, and `once` credited once", () => {
    const committed = traffic.told.payments.toSorted((a, b) => a - b);
    const ends = chainsIn("payment").map((chain) => chain.at(-1) as Stored);
    expect(Math.min(committed.length, traffic.told.rollbacks)).toBeGreaterThan(0);
    expect(aftermath.payments.map(({ n }) => n)).toEqual(committed);
    expect(aftermath.credits.map(({ n }) => n)).toEqual(committed);
    expect(
      ends
        .map(({ input: { n }, result }) => ({ id: result, n, amount: amountOf(n) }))
        .sort((a, b) => a.n - b.n),
    ).toEqual([...aftermath.credits]);
  });

  test("a subscriber who reconnects with its cursor, to any server, sees no gap or repeat", async () => {
    expect(told.errors).toEqual([]);
    expect(told.reconnections).toBeGreaterThan(0);
    for (const [id, seen] of told.streams)
      expect(seen.map(withFirstId)).toEqual(await aftermath.eventsOf(id));
  });

  test(`a step that always kills its process is left aborted after ${POISON_LIVES} lives`, () => {
    const poisoned = chainsIn("poison").map((chain) => chain.map(({ status }) => status));
    const doses = fired.filter((name) => name === "step that kills its process");
    expect(poisoned).toEqual(doses.map(() => Array(POISON_LIVES).fill("ABORTED")));
  });

  test("no server logged an error or exited of its own accord", async () => {
    await stage.fleet.stop();
    expect(stage.fleet.complaints.slice(0, 5)).toEqual([]);
  });
});
