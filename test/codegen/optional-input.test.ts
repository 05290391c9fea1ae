import { expect, test } from "vitest";
import { compileUses, generate } from "./project.js";

test("a start needs no input where the schema is optional, has a default or is void", async () => {
  const { code } = await generate({
    "workflows/all.ts": `
      import { workflow } from "millrace";
      import { z } from "zod";
      const order = z.object({ sku: z.string() });
      export const optional = workflow({ id: "optional", input: order.optional() }, (start) => start);
      export const preset = workflow({ id: "preset", input: order.default({ sku: "A" }) }, (start) => start);
      export const none = workflow({ id: "none", input: z.void() }, (start) => start);
      export const required = workflow({ id: "required", input: order }, (start) => start);
    `,
  });
  const ids = ["optional", "preset", "none", "required"];
  const uses = Object.fromEntries(ids.map((id) => [id, `client.workflows.${id}.start();`]));
  expect(await compileUses(code, uses)).toEqual({
    required: expect.stringContaining("Expected 1-2 arguments"),
  });
});
