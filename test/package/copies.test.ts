import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";
import { workflow } from "millrace";
import { MillraceError } from "millrace/client";
import { createTestEngine } from "millrace/testing";
import { afterAll, expect, test } from "vitest";
import { describeDatabaseError } from "../../server/store/database-error.js";
import { createFolder, ROOT } from "../support/cli.js";

const outfile = join(createFolder(), "copy.mjs");
await build({
  stdin: { contents: 'export * from "millrace"; export * from "millrace/client";', resolveDir: ROOT },
  conditions: ["millrace-source"],
  bundle: true,
  platform: "node",
  minify: true,
  format: "esm",
  outfile,
});
const copy: typeof import("millrace") & typeof import("millrace/client") = await import(outfile);

const merged = workflow({ id: "merged" }, (start) =>
  copy.merge(
    start.step("one", () => 1),
    start.step("two", () => 2),
  ),
);
const engine = await createTestEngine({ workflows: [merged] });
afterAll(() => engine.close());

test("another copy of Millrace merges this one's streams", async () => {
  expect((await (await engine.start(merged)).results()).sort()).toEqual([1, 2]);
});

test("another copy of Millrace recognises this one's errors", async () => {
  const run = await engine.start(merged);
  await expect(run.result()).rejects.toBeInstanceOf(copy.ExecutionError);
  await expect(run.retryNode("one")).rejects.toBeInstanceOf(copy.MillraceError);
  await expect(run.result()).rejects.not.toBeInstanceOf(copy.MillraceError);

  class Own extends MillraceError {}
  const errors = [new Own("BAD_INPUT", ""), new MillraceError("BAD_INPUT", ""), null];
  expect(errors.map((error) => error instanceof Own)).toEqual([true, false, false]);
  expect(errors.map((error) => error instanceof copy.MillraceError)).toEqual([true, true, false]);
});

test("a database error from another copy of Drizzle is described without its parameters", () => {
  const { DrizzleQueryError } = createRequire(import.meta.url)("drizzle-orm");
  const error = new DrizzleQueryError("select $1", ["a user's data"], new Error("it failed"));
  expect(describeDatabaseError(error)).toBe("it failed.");
});
