import { workflow } from "millrace";
import { createTestEngine } from "millrace/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { anyDatabase } from "../support/databases.js";

const real = (): never => {
  throw new Error("The real step ran");
};
const input = z.object({ n: z.number() });
const child = workflow({ id: "child", input }, (start) => start.step("inner", (): { n: number } => real()));
const parent = workflow({ id: "parent", input }, (start) =>
  start
    .tap("notify", real)
    .loop("repeat", (): { n: number } => real(), { until: ({ n }) => n > 2, maxIterations: 5 })
    .subWorkflow("delegate", child, { singleResult: true })
    .assign("enrich", (): { label: string } => real()),
);

test("replacements stand in for steps, loop bodies and the steps of children, and leave the originals alone", async () => {
  const originals = [...parent.functions.values(), ...child.functions.values()];
  const engine = await createTestEngine({
    ...(await anyDatabase.create()),
    workflows: [parent],
    steps: {
      notify: () => "ignored",
      repeat: ({ n }) => ({ n: n + 1 }),
      inner: async ({ n }) => ({ n: n * 10 }),
      enrich: (_, ctx) => ({ label: `from ${ctx.input.n}` }),
    },
  });
  try {
    expect(await (await engine.start(parent, { n: 1 })).result()).toEqual({ n: 30, label: "from 1" });
    expect([...parent.functions.values(), ...child.functions.values()]).toEqual(originals);
  } finally {
    await engine.close();
  }
});

test.each([
  ["iner", 'no step "iner" to replace; did you mean "inner"?'],
  ["delegate", 'no step "delegate" to replace.'],
])("replacing %s, which is no step, is an error", async (id, sentence) => {
  await expect(createTestEngine({ workflows: [parent], steps: { [id]: real } })).rejects.toThrow(sentence);
});

test("replacing an onEnd that no workflow has as a function is an error", async () => {
  await expect(createTestEngine({ workflows: [parent], onEnd: real })).rejects.toThrow(
    "no onEnd function to replace",
  );
});
