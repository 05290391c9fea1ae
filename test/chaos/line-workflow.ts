import { merge, type StepContext, type Stream, workflow } from "millrace";
import { z } from "zod";
import {
  failsIn,
  type Generation,
  idIn,
  isIn,
  type LineId,
  type LineNode,
  nodesOf,
  renamesIn,
  type Trail,
  waitsOf,
} from "./generations.js";
import { sideEffect } from "./side-effect.js";

function append(before: Stream<Trail>, node: LineNode, generation: Generation): Stream<Trail> {
  const stepOf =
    (id: string) =>
    async ({ n, steps }: Trail, ctx: StepContext): Promise<Trail> => {
      await sideEffect(id, ctx, n);
      if (id === node.id && failsIn(generation, node, n)) throw new Error("It must be done by hand.");
      const signal = (ctx.metadata as Record<string, string>)["signal.data"] ?? null;
      return { n, steps: [...steps, { id, generation, signal }] };
    };
  const id = idIn(generation, node.id);
  if (node.kind === "wait") return before.waitForSignal(id, id as never, { keepEarlySignal: null });
  if (node.kind === "tap") return before.tap(id, stepOf(node.id));
  const step = before.step(id, stepOf(node.id));
  return generation === 2 && node.fallback
    ? merge(step, step.errors.step(node.fallback, stepOf(node.fallback)))
    : step;
}

export function lineWorkflow(id: LineId, generation: Generation) {
  const nodes = nodesOf(id).filter((node) => isIn(generation, node));
  return workflow(
    {
      id,
      input: z.object({ n: z.number() }),
      signals: Object.fromEntries(waitsOf(id).map((wait) => [wait.id, z.string()])),
      renamed: renamesIn(generation, ...nodes.map((node) => node.id)),
    },
    (start) =>
      nodes.reduce(
        (stream, node) => append(stream, node, generation),
        start.map("begin", ({ n }): Trail => ({ n, steps: [] })) as Stream<Trail>,
      ),
  );
}
