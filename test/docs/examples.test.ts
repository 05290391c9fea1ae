import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSchema, parse, validate } from "graphql";
import { describeProblem, validateWorkflow } from "millrace";
import { expect, test } from "vitest";
import { order } from "../../examples/workflows/order.js";
import { printSdl } from "../../server/graphql/sdl.js";
import { createFolder, ROOT, runCli, TSC } from "../support/cli.js";
import { blocks, filesOf, read } from "./pages.js";

test("every TypeScript and JavaScript example compiles by itself", async () => {
  // The files of the getting-started project are compiled together, in their own test.
  const alone = blocks("ts", "tsx", "js").filter(({ mark }) => !mark.startsWith("file="));
  // Blank lines in front make the compiler's line numbers those of the page.
  const examples = alone.map(({ page, line, language, code }) => [
    `${page.replaceAll("/", "-")}-${line}.${language}`,
    "\n".repeat(line - 1) + code,
  ]);
  const cwd = createFolder({
    ...Object.fromEntries(examples),
    // Next.js needs no extension in an import, and these settings do.
    ...Object.fromEntries(
      Object.entries(filesOf("docs/guides/nextjs.md")).map(([name, code]) => [
        `next/${name}`,
        code.replaceAll(/"(\.[^"]+)"/g, '"$1.js"'),
      ]),
    ),
    "wrong.ts": 'import { workflow } from "millrace";\nworkflow({ id: 1 }, (start) => start);',
    "millrace.gen.ts": read("examples/web/src/millrace.gen.ts"),
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": JSON.stringify({
      extends: join(ROOT, "tsconfig.json"),
      include: ["*", "next", join(ROOT, "server/**/*.d.ts")],
      compilerOptions: { moduleDetection: "force", paths: sourcePaths() },
    }),
  });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"), "junction");
  cpSync(join(ROOT, "examples/workflows"), join(cwd, "workflows"), { recursive: true });

  const { stdout } = await runCli(["--pretty", "false"], { cwd, command: TSC });
  expect(examples.length).toBeGreaterThan(10);
  // The one wrong file shows that the compiler sees the package's real types.
  expect(stdout.trim().split(/\n(?! )/)).toEqual([expect.stringMatching(/^wrong\.ts\(2,.*'number'/)]);
});

function sourcePaths() {
  const entries = Object.entries<{ "millrace-source"?: string }>(JSON.parse(read("package.json")).exports);
  return Object.fromEntries(
    entries.map(([name, target]) => [
      name.replace(".", "millrace"),
      [join(ROOT, target["millrace-source"] ?? name)],
    ]),
  );
}

const workflows = blocks("json").filter(
  ({ code }) => code.includes('"workflowId"') && code.includes('"nodes"'),
);

test.each(workflows)("the JSON workflow at $page:$line is valid", ({ code }) => {
  const value = JSON.parse(code);
  const definitions = value.workflows ? Object.values(value.workflows) : [value];
  expect(definitions.flatMap((definition) => validateWorkflow(definition)).map(describeProblem)).toEqual([]);
});

const schema = buildSchema(printSdl([order]));

test.each(blocks("graphql"))("the GraphQL at $page:$line fits the schema", ({ code }) => {
  expect(validate(schema, parse(code)).map(({ message }) => message)).toEqual([]);
});
