import { setTimeout as sleep } from "node:timers/promises";
import type { StepContext, UndoContext } from "millrace";
import { expect } from "vitest";
import { groupBy } from "../../recovery/support/repeats.js";
import type { Config, Node } from "./graph.js";
import { type PairedGraph, take, type Undoable } from "./reference.js";

interface Call {
  /** The step and its input, which several calls may have in common. */
  readonly label: string;
  readonly result: unknown;
}

/** Gives undos to a graph's steps, records what the engine calls, and compares that with the reference. */
export class RecordedUndos {
  readonly #names = new Map<Config, string>();
  /** By idempotency key. */
  readonly #steps = new Map<string, Call>();
  readonly #undos: (Call & { key: string; began: number; ended: number })[] = [];
  #ticks = 0;

  /** Every fourth node gets none, so that the order also has to hold across steps without an undo. */
  addTo<Shape extends PairedGraph>(shape: Shape, prefix = ""): Shape {
    const nodes = Object.entries(shape.nodes).map(([id, [type, config = {}]], place): [string, Node] => {
      if (place % 4 === 0) return [id, [type, config]];
      if (type === "STEP") return [id, [type, this.#withUndo(prefix + id, place, config)]];
      const target = config.targetConfig && {
        targetConfig: this.#withUndo(prefix + id, place, config.targetConfig),
      };
      return [id, [type, { ...config, ...target }]];
    });
    const children = Object.entries(shape.children).map(([id, child]) => [id, this.addTo(child, `${id}.`)]);
    return { ...shape, nodes: Object.fromEntries(nodes), children: Object.fromEntries(children) };
  }

  #withUndo(name: string, place: number, config: Config): Config {
    const step = (input: number, context: StepContext) => {
      const key = context.idempotencyKey;
      // The reference calls it too, without a key.
      if (!key) return config.function(input, context);
      const label = `${name}(${input})`;
      this.#steps.set(key, { label, result: undefined });
      return Promise.resolve(config.function(input, context)).then((result) => {
        this.#steps.set(key, { label, result });
        return result;
      });
    };
    const run = async ({ input, result }: Config, { undoes: key }: UndoContext) => {
      const began = this.#ticks++;
      // Later nodes take longer, so that an undo which did not wait for this one begins meanwhile.
      await sleep(place);
      this.#undos.push({ label: `${name}(${input})`, result, key, began, ended: this.#ticks++ });
    };
    const undo = { type: "STEP", config: { function: run } };
    this.#names.set(undo, name);
    return { ...config, function: step, undo };
  }

  /** Each of `certain` must have been undone, each of `possible` if its step was called, and nothing else. */
  expectUndone(
    certain: readonly Undoable[],
    possible: readonly Undoable[],
    kept: readonly Undoable[],
    where: string,
  ) {
    const labelOf = ({ undo, input }: Undoable) => `${this.#names.get(undo)}(${input})`;
    const without = (labels: string[], others: string[]) => labels.filter((label) => !take(others, label));
    const keys = new Set(this.#undos.map(({ key }) => key));
    expect(keys.size, `undos that ran twice in ${where}`).toBe(this.#undos.length);
    // A step that was about to be called when its execution stopped is undone too.
    const undos = this.#undos.filter(({ key }) => this.#steps.has(key));
    const undone = undos.map(({ label }) => label);
    const notUndone = [...this.#steps].flatMap(([key, { label }]) => (keys.has(key) ? [] : label));

    expect(notUndone.sort(), `what was not undone in ${where}`).toEqual(kept.map(labelOf).sort());
    expect(without(certain.map(labelOf), [...undone]), `missing undos in ${where}`).toEqual([]);
    const all = [...certain, ...possible];
    expect(without(undone, all.map(labelOf)), `further undos in ${where}`).toEqual([]);
    for (const { key, label, result } of undos)
      expect({ label, result }, where).toEqual(this.#steps.get(key));

    // Calls with one label cannot be told apart, so of those the first must have ended before the last of the others began.
    const actual = groupBy(undos, ({ label }) => label);
    for (const [label, expected] of groupBy(all, labelOf)) {
      const calls = actual.get(label) ?? [];
      if (calls.length < expected.length) continue;
      const ended = Math.min(...calls.map((call) => call.ended));
      const earlier = new Set(expected.flatMap(({ after }) => after.map(labelOf)));
      const tooSoon = [...earlier].filter((other) => actual.get(other)?.every(({ began }) => began < ended));
      expect(tooSoon, `undos that began before that of ${label} had ended in ${where}`).toEqual([]);
    }
  }
}
