import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { transform } from "esbuild";
import { expect, inject, test } from "vitest";
import { createFolder, ROOT, runCli } from "../support/cli.js";
import { IS_LONG } from "../support/mode.js";
import { NODE_FLAGS } from "../support/node-flags.js";
import { blocks } from "./pages.js";

const NODE = [process.execPath, ...NODE_FLAGS, "--conditions=millrace-source"];

const scripts = blocks("ts").filter(({ mark }) => mark === "run");

test("the guides have scripts to run", () => {
  expect(scripts.length).toBeGreaterThan(8);
});

// Each script creates a database, which takes seconds. All of them are compiled in any case.
test.each(IS_LONG ? scripts : scripts.slice(0, 2))(
  "the script at $page:$line prints what the page says",
  async ({ page, line, code }) => {
    // Stripping the types here, and linking to the transpiled source, is much faster than tsx.
    const cwd = createFolder({ "example.mjs": (await transform(code, { loader: "ts" })).code });
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(inject("transpiledSource"), join(cwd, "node_modules/millrace"), "junction");
    symlinkSync(join(ROOT, "node_modules/zod"), join(cwd, "node_modules/zod"), "junction");

    const printed = blocks("text").find((block) => block.page === page && block.line > line);
    const outcome = await runCli(["example.mjs"], { cwd, command: NODE });
    expect(outcome).toEqual({ code: 0, stdout: printed?.code, stderr: "" });
  },
);
