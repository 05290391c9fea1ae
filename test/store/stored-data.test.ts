import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { PGlite } from "@electric-sql/pglite";
import { type ExecutionSummary, hasEnded } from "millrace/client";
import { createTestEngine, type TestEngine } from "millrace/testing";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { toMilliseconds } from "../../sdk/format/duration.js";
import { eachDatabase, embedded, query, scratchPath, type TestDatabase } from "../support/databases.js";
import { range } from "../support/engines.js";
import { filesOf, type Manifest, PRESENT_FORMAT } from "./fixtures/files.js";
import { type Scenario, steps } from "./fixtures/scenario.js";
import { allScenarios } from "./fixtures/scenarios/index.js";
import { serverOn } from "./fixtures/server.js";
import { runTogether } from "./fixtures/timeline.js";
import { STORED_AT, world } from "./fixtures/workflows.js";

const FORMATS = range(PRESENT_FORMAT).map((index) => index + 1);
const OPENED_AT = new Date(STORED_AT.getTime() + toMilliseconds("5m"));

// Long enough for several scenarios to give up one after another, so that each reports its own error.
const FINISH_TIMEOUT_MS = 600_000;

const readManifest = (file: URL): Manifest => JSON.parse(readFileSync(file, "utf8"));

async function restore(database: TestDatabase, format: number) {
  const data = readFileSync(filesOf(format)[database.name].data);
  if (database.name === "PostgreSQL") {
    const { databaseUrl = "" } = await database.create();
    await query(databaseUrl, String(data));
    return { databaseUrl };
  }
  const dataDir = scratchPath();
  mkdirSync(dataDir);
  execFileSync("tar", ["-xf", "-", "-C", dataDir], { input: brotliDecompressSync(data) });
  return { dataDir };
}

/** Runs every scenario of a fixture to its end, on one clock. Returns the error of each that failed. */
async function finishAll(engine: TestEngine, scenarios: Scenario[], { stored }: Manifest) {
  const errors = new Map<string, unknown>();
  const attempt = (name: string, work?: Promise<void>) =>
    work?.catch((error) => void errors.set(name, error));
  const server = serverOn(() => engine);
  await Promise.all(
    scenarios.map(({ name, underLimits }) => attempt(name, underLimits?.(server, stored[name]))),
  );
  await engine.operations.setLimits({
    maxConcurrent: null,
    maxConcurrentPerNamespace: null,
    maxConcurrentPerWorkflow: null,
  });
  async function onDate(time: number, action: () => Promise<void>) {
    vi.setSystemTime(time);
    await action().finally(() => vi.useRealTimers());
  }
  await runTogether(
    scenarios.map(({ name, finish }) => async (until) => {
      const clockAt = (time: Parameters<typeof toMilliseconds>[0]) =>
        until(STORED_AT.getTime() + toMilliseconds(time));
      await attempt(name, finish({ ...server, onDate, clockAt }, stored[name]));
    }),
    (time) => engine.advance(time - engine.now().getTime()),
  );
  await engine.settle();
  return errors;
}

/** The fields of an execution that no later event changes. */
function lastingPart({
  error,
  endedAt,
  status,
  held,
  undo,
  parentId,
  continuedAsId,
  ...rest
}: ExecutionSummary) {
  if (!hasEnded(status) || status === "ABORTED") return rest;
  const { name, message, nodeId } = error ?? {};
  return { ...rest, status, endedAt, parentId, error: error && { name, message, nodeId } };
}

test("every scenario is in a fixture, and every fixture's scenarios still exist", () => {
  const manifests = FORMATS.flatMap((format) => Object.values(filesOf(format)).map((each) => each.manifest));
  const stored = new Set(manifests.flatMap((file) => Object.keys(readManifest(file).stored)));
  expect([...stored].sort()).toEqual(allScenarios.map(({ name }) => name).sort());
});

test("the embedded database is still the PostgreSQL that users' data folders were written by", async () => {
  const { dataDir = "" } = await embedded.create();
  expect(readFileSync(path.join(dataDir, "pgdata/PG_VERSION"), "utf8").trim()).toBe("19");
});

eachDatabase((database) => {
  for (const format of FORMATS) {
    const file = filesOf(format)[database.name].manifest;
    if (!existsSync(file)) {
      test(`format ${format} has a fixture`, () => expect.unreachable("Run fixtures/write-fixture.ts."));
      continue;
    }
    const manifest = readManifest(file);
    const scenarios = allScenarios.filter(({ name }) => name in manifest.stored);

    describe(`the fixture of format ${format}`, () => {
      let engine: TestEngine;
      let errors: Map<string, unknown>;
      const loggedErrors: unknown[] = [];

      beforeAll(async () => {
        steps.calls.length = 0;
        world.keys.length = 0;
        const ignore = () => {};
        engine = await createTestEngine({
          ...(await restore(database, format)),
          workflows: scenarios.flatMap(({ workflows }) => workflows),
          now: OPENED_AT,
          logger: { debug: ignore, info: ignore, warn: ignore, error: (...line) => loggedErrors.push(line) },
        });
        errors = await finishAll(engine, scenarios, manifest);
      }, FINISH_TIMEOUT_MS);
      afterAll(() => engine?.close());

      for (const { name, calls = [], optionalCalls = [], keys = {} } of scenarios) {
        test(`finishes ${name}`, () => {
          if (errors.has(name)) throw errors.get(name);
          const made = steps.calls.filter((call) => call.scenario === name);
          const labels = made.map(({ label }) => label);
          const expected = [...calls, ...optionalCalls.filter((label) => labels.includes(label))];
          expect(labels.sort()).toEqual(expected.sort());
          for (const { label, key } of made) {
            if (keys[label] === "new or same") continue;
            const before = manifest.calls.findLast((call) => call.scenario === name && call.label === label);
            if (before && keys[label] !== "new") expect(key, label).toBe(before.key);
            else
              expect(
                manifest.calls.map((call) => call.key),
                label,
              ).not.toContain(key);
          }
        });
      }

      test("keeps every execution, with its version, nodes and events", async () => {
        const { operations } = engine;
        const check = async (before: ExecutionSummary) => {
          const { id, workflowId, namespace, version } = before;
          // A start that joins a debounced execution puts it off. Its scenario checks when it begins.
          const putOff = workflowId === "debounced" && { startAt: expect.any(String) };
          expect(await operations.execution(id)).toMatchObject({ ...lastingPart(before), ...putOff });
          const workflow = await operations.workflow(workflowId, namespace, version);
          expect(await operations.nodes(id)).toHaveLength(workflow?.definition.nodes.length ?? -1);
          const types = (await operations.history({ executionId: id })).edges.map(({ node }) => node.type);
          expect([types[0], types.at(-1)], workflowId).toEqual(["ExecutionCreated", "ExecutionEnded"]);
        };
        await Promise.all(manifest.executions.map(check));
      });

      test("leaves nothing unfinished, and logs no error", async () => {
        const all = await serverOn(() => engine).list({});
        const isOpen = ({ status, continuedAsId, undo }: ExecutionSummary) =>
          !hasEnded(status) ||
          (undo && undo.status !== "DONE") ||
          (status === "ABORTED" && continuedAsId === null);
        expect(all.filter(isOpen)).toEqual([]);
        expect(await engine.operations.countApprovals({})).toBe(0);
        expect(loggedErrors).toEqual([]);
      });

      // An engine clears these up as it starts, so only SQL can show that the writer left them.
      test("holds the states that only a crash leaves", async () => {
        const [awaitsCopy, subject] =
          format === 1 ? ["inherited is null", "subject"] : ["awaits_fork_copy", "subject_id"];
        const text = `select
          exists (select from millrace.executions e join millrace.servers s on s.id = e.owner
                  where e.status = 'RUNNING') as "running under a dead server",
          exists (select from millrace.executions where cancel_requested) as "cancel requested",
          exists (select from millrace.executions where ${awaitsCopy}) as "journal not copied",
          exists (select from millrace.inbox where kind = 'signal' and ${subject} is not null and not taken) as "answer",
          exists (select from millrace.inbox where kind = 'child' and not taken) as "child's end"`;
        const { databaseUrl, dataDir = "" } = await restore(database, format);
        let rows: object[];
        if (databaseUrl) rows = await query(databaseUrl, text);
        else {
          const client = await PGlite.create(path.join(dataDir, "pgdata"));
          ({ rows } = await client.query<object>(text).finally(() => client.close()));
        }
        expect(Object.entries(rows[0] ?? { row: false }).filter(([, isThere]) => !isThere)).toEqual([]);
      });
    });
  }
});
