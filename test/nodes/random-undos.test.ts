import { createEngine, type Engine, type ExecutionHandle } from "millrace/server";
import { expect, onTestFinished, test } from "vitest";
import { eitherDatabase } from "../support/databases.js";
import { refusal } from "../support/engines.js";
import { startGraph } from "./support/bench.js";
import { expectOutputs, forSeeds } from "./support/comparison.js";
import { type Graph, step } from "./support/graph.js";
import { type RandomGraph, randomGraph } from "./support/random-graph.js";
import { RecordedUndos } from "./support/recorded-undos.js";
import { interpret, type Meaning, type Undoable, winnerOf } from "./support/reference.js";

/** For a longer search: `RANDOM_GRAPHS=500 npx vitest run test/nodes/random-undos`. */
const COUNT = Number(process.env.RANDOM_GRAPHS ?? 15);

/** How each execution of a line is ended once its random graph is done. */
const ENDS = [["cancel"], ["fail"], ["again", "cancel"], ["finish"], ["cancel"]] as const;
const STATUSES = { cancel: "CANCELLED", fail: "FAILURE", again: "SUCCESS", finish: "SUCCESS" };

const nextInput = (n: number) => n + 1;

/** Adds a branch that keeps the execution open until a signal says how it ends. */
function withEnds(shape: Graph): Graph {
  const nodes: Graph["nodes"] = {
    end: ["WAIT_FOR_ANY", { signals: ["fail", "again", "finish"] }],
    fail: step(() => Promise.reject(new Error("It was told to fail"))),
    again: ["CONTINUE_AS_NEW", { input: nextInput }],
    finish: ["DISCARD_TERMINAL"],
  };
  const paths = ["in > end:fail > fail > finish", "end:again > again", "end:finish > finish"];
  return { ...shape, nodes: { ...shape.nodes, ...nodes }, paths: [...shape.paths, ...paths] };
}

/** Answers races until the random graph's nodes have the statuses that the reference gives, or the execution has ended. */
async function answerRaces(engine: Engine, run: ExecutionHandle, meaning: Meaning, where: string) {
  const seen = new Set<string>();
  for await (const { nodes, waits } of run.watch()) {
    for (const wait of waits.filter(({ id, nodeId }) => nodeId !== "end" && !seen.has(id))) {
      seen.add(wait.id);
      // Those that time out do so within milliseconds.
      if (Date.parse(`${wait.expiresAt}`) - Date.parse(wait.since) < 60_000) continue;
      const { payload } = await engine.operations.heldMessage(wait);
      await run.signal(`${winnerOf(wait.names, payload as number)}`, { waitId: wait.id }).catch((error) => {
        if (!meaning.failed) throw error;
        expect(error).toEqual(refusal("NOT_WAITING"));
      });
    }
    const own = nodes.filter(({ nodeId }) => meaning.nodes.has(nodeId));
    if (meaning.failed || own.some(({ status }) => /PENDING|RUNNING|WAITING/.test(status))) continue;
    const expected = own.map(({ nodeId }) => [nodeId, meaning.nodes.get(nodeId)?.status]);
    return expect(
      own.map(({ nodeId, status }) => [nodeId, status]),
      where,
    ).toEqual(expected);
  }
}

/** The graph of a seed, and the meaning and end of each execution that it has. */
function lineOf(seed: number, undos: RecordedUndos) {
  const shape: RandomGraph = undos.addTo(randomGraph(seed, { hasRaces: true }));
  const executions = [];
  let input = 4 * seed + 2;
  for (const end of ENDS[seed % ENDS.length] ?? []) {
    const meaning = interpret(shape, input);
    executions.push({ input, meaning, end, status: meaning.failed ? "FAILURE" : STATUSES[end] });
    if (meaning.failed) break;
    input = nextInput(input);
  }
  return { shape, executions };
}

/** Most graphs have few undos that must wait for another, and are passed over. */
const SEEDS: number[] = [];
for (let seed = 0; SEEDS.length < COUNT * 2; seed++) {
  const undoables = lineOf(seed, new RecordedUndos()).executions.at(-1)?.meaning.undoables ?? [];
  if (undoables.filter(({ after }) => after.length > 0).length >= 5) SEEDS.push(seed);
}

async function compare(engine: Engine, seed: number) {
  const undos = new RecordedUndos();
  const { shape, executions } = lineOf(seed, undos);
  const where = `seed ${seed}: ${shape.paths.join(", ")}`;
  const [certain, possible, kept]: [Undoable[], Undoable[], Undoable[]] = [[], [], []];
  let run: ExecutionHandle = await startGraph(engine, withEnds(shape), executions[0]?.input);

  for (const { meaning, end, status } of executions) {
    await answerRaces(engine, run, meaning, where);
    if (!meaning.failed) await (end === "cancel" ? run.cancel() : run.signal(end, {}));
    const ended = await run.awaitEnd();
    expect(ended.status, `${where}: ${ended.error?.message}`).toBe(status);
    await expectOutputs(run, shape, meaning, where);
    for (const undoable of meaning.undoables) {
      if (meaning.failed || undoable.isInFailedChild) possible.push(undoable);
      else (status === "SUCCESS" ? kept : certain).push(undoable);
    }
    if (ended.continuedAsId) run = engine.get(undefined as never, ended.continuedAsId);
  }
  undos.expectUndone(certain, possible, kept, where);
}

test("the graphs hold every kind of node, end and order that the comparison is meant for", () => {
  const seen = new Set<string>();
  for (const seed of SEEDS) {
    const { shape, executions } = lineOf(seed, new RecordedUndos());
    for (const { meaning, end } of executions.filter(({ meaning }) => meaning.undoables.length > 0)) {
      seen.add(meaning.failed ? "a failed node" : end);
      if (meaning.undoables.some(({ isInFailedChild }) => isInFailedChild)) seen.add("a failed child");
      if (meaning.failed || STATUSES[end] === "SUCCESS") continue;
      for (const [nodeId, { output }] of meaning.nodes) {
        const [type, config] = shape.nodes[nodeId] ?? [];
        if (config?.duration ?? config?.until) seen.add("a computed sleep");
        if (output.some(({ message }) => message.after?.length)) seen.add(`${type}`);
        if (output.some(({ port }) => port === "timedOut")) seen.add("a time-out");
      }
    }
  }
  const types = "SPLITTER GATHER JOIN AGGREGATE STEP LOOP_STREAM LOOP_PREDICATE SUB_WORKFLOW WAIT_FOR_ANY";
  const others = [
    "a failed node",
    "a failed child",
    "a computed sleep",
    "a time-out",
    ...Object.keys(STATUSES),
  ];
  expect([...seen]).toEqual(expect.arrayContaining([...types.split(" "), ...others]));
});

eitherDatabase((database) => {
  test.each([
    ["kept in memory", undefined, SEEDS.slice(0, COUNT)],
    ["parked at every pause", 0, SEEDS.slice(COUNT)],
  ])(
    "random graphs with undos, races and computed sleeps that are %s do and undo what the reference says",
    async (_, parkAfterMs, seeds) => {
      const engine = await createEngine({ ...(await database.create()), parkAfterMs });
      onTestFinished(() => engine.close());
      await forSeeds(seeds, (seed) => compare(engine, seed));
    },
    COUNT * 6000,
  );
});
