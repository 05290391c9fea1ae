import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createProject, runCli, writeFiles } from "../support/cli.js";
import { calling, expectRefusal, jsonWorkflow, pretty, workflowFile } from "./sources.js";

const same = '.map("same", (value) => value)';

describe("validate", () => {
  test("a folder gives each workflow once, and skips what is plainly something else", async () => {
    const trap = 'throw new Error("must not be loaded");';
    const cwd = createProject({
      "my flows/a.ts": workflowFile("a", same),
      "my flows/index.ts": 'export * from "./a.js";',
      "my flows/deep/b.mjs": workflowFile("b", same).replace("export const flow =", "export default"),
      "my flows/list.mts": `${workflowFile("listed", same).replace("export ", "")}\nexport default [flow];`,
      "my flows/c.cts": workflowFile("c", same),
      "my flows/parent.JSON": pretty(jsonWorkflow("parent", calling("a"))),
      "my flows/bundle.json": pretty({ sessionId: "shop", workflows: { a: jsonWorkflow("a") } }),
      "my flows/tsconfig.json": "{ // with a comment\n}",
      "my flows/sample.json": '{ "workflowId": "a", "orders": [] }',
      "my flows/README.md": "nodeId",
      ...Object.fromEntries(
        ["a.test.ts", "tests/x.ts", "millrace.gen.ts", "x.d.ts", ".cache/x.ts", "node_modules/x/x.js"].map(
          (name) => [`my flows/${name}`, trap],
        ),
      ),
    });
    expect(await runCli(["validate", "my flows", "my flows/a.ts"], { cwd })).toEqual({
      code: 0,
      stdout: "",
      stderr: "6 workflows are valid.\n",
    });
  });

  test("every broken file is reported at once, with its line and cause", async () => {
    const filter = { nodeId: "late", type: "FILTER", config: { conditon: "true" } };
    const cwd = createProject({
      "w/syntax.ts": "const a = 1;\nconst b = {;",
      "w/syntax.mjs": "const a = 1;\nconst b = {;",
      "w/throws.ts": "const settings: any = null;\n\nsettings.port;",
      "w/import.ts": 'import "left-out";',
      "w/alias.ts": 'import "@/left-out";',
      "w/twice.ts": workflowFile("twice", `${same}\n${same}`),
      "w/comma.json": '{\r\n"workflowId": "a",\r\n"nodes": [],\r\n}',
      "w/comment.json": '{\n// why\n"workflowId": "a" }',
      "w/quotes.json": '{\n"workflowId": “a” }',
      "w/repeat.json": '{ "workflowId": "a", "nodes": [{ "type": 1 }, { "type": 1 }],\n"nodes": [] }',
      "w/nan.json": '{ "workflowId": NaN }',
      "w/infinity.json": '{ "workflowId": -Infinity }',
      "w/fence.json": '```json\n{ "workflowId": "a" }\n```',
      "w/python.json": '{ "workflowId": None }',
      "w/space.json": '{ "workflowId":\u00a0"a" }',
      "w/bare.json": '{ nan: 1, "workflowId": "a" }',
      "w/rounded.json": '{ "workflowId": "a",\r\n"nodes": [{ "config": { "id": 1234567890123456789 } }] }',
      "w/cut.json": '{ "workflowId": "a", "nodes": [',
      "w/latin1.json": Buffer.from('{ "workflowId": "café" }', "latin1"),
      "w/utf16.json": Buffer.from('\ufeff{ "workflowId": "a" }', "utf16le"),
      "w/option.json": pretty(jsonWorkflow("option", filter)),
      "w/bundle.json": pretty({ workflows: { option: jsonWorkflow("option", filter) } }),
      "empty.json": "",
      "list.json": "[]",
      "nothing.ts": "export const answer = 42;",
    });
    const outcome = await runCli(["validate", "w", "empty.json", "list.json", "nothing.ts"], { cwd });
    for (const line of [
      'w/syntax.ts:2:12: Expected identifier but found ";"',
      "w/syntax.mjs:2: SyntaxError: Unexpected token ';'",
      "w/throws.ts:3:10: TypeError: Cannot read properties of null",
      "w/import.ts: Cannot find package 'left-out'",
      "alias.ts. A path alias works only if it is in this folder's tsconfig.json",
      'node "same": an earlier node has this id (at w/twice.ts:5:2)',
      "w/comma.json:4:1: a name in double quotes is expected; JSON allows no comma after the last field.",
      "w/comment.json:2:1: JSON allows no comments.",
      "w/quotes.json:2:15: this is not JSON; names and text go in straight double quotes.",
      'w/repeat.json:2: "nodes" is given twice',
      "w/nan.json:1:17: JSON has no NaN or Infinity",
      "w/infinity.json:1:17: JSON has no NaN or Infinity",
      "w/fence.json:1:1: this is a Markdown code fence",
      "w/python.json:1:17: JSON has only true, false and null",
      "w/space.json:1:16: this is an invisible character",
      "w/bare.json:1:3: this is not JSON; names and text go in straight double quotes.",
      "w/rounded.json:2:31: nodes[0].config.id would be rounded to 1234567890123456800. Write it as text",
      "w/cut.json:1:32: a closing ] is missing.",
      "w/latin1.json is not UTF-8 text",
      "w/utf16.json is not UTF-8 text",
      'w/option.json:11: node "late", config.condition: is required',
      'w/option.json:12: node "late", config.conditon: unknown option "conditon"; did you mean "condition"?',
      'w/bundle.json:14: node "late", config.conditon',
      "empty.json: it is empty.",
      "list.json:1: a workflow must be an object",
      "nothing.ts exports no workflow",
    ]) {
      expectRefusal(outcome, line);
    }
  });

  test.each([
    [
      "a missing sub-workflow",
      { "w/a.json": pretty(jsonWorkflow("a", calling("b"))) },
      'has no workflow "b"',
    ],
    [
      "one id in two files",
      { "w/a.json": pretty(jsonWorkflow("a")), "w/b.ts": workflowFile("a", same) },
      'w/b.ts: workflow "a" is also defined in w/a.json',
    ],
    ["a folder with no workflow", { "w/notes.txt": "" }, 'There is no workflow in w. "millrace init"'],
    ["a missing path", {}, "w does not exist"],
    ["a file of another kind", { w: "" }, "w is not a workflow file"],
  ])("%s is refused", async (_, files, message) => {
    expectRefusal(await runCli(["validate", "w"], { cwd: createProject(files) }), message);
  });
});

describe("compile", () => {
  const cwd = createProject({
    "w/parent.json": pretty(jsonWorkflow("parent", calling("child"))),
    "w/child.ts": workflowFile("child", same, { head: 'console.log("loading");' }),
    "w/newer.ts": workflowFile("child", '.map("newer", (value) => value)', { options: "revision: 2" }),
  });

  test("it prints the workflow that no other starts, and keeps the files' logs out of it", async () => {
    const { stdout, stderr } = await runCli(["compile", "w"], { cwd });
    expect(JSON.parse(stdout)).toEqual(jsonWorkflow("parent", calling("child")));
    expect(stderr).toBe("loading\n");
  });

  test("it draws the highest revision of the one that is named", async () => {
    const { stdout } = await runCli(["compile", "w", "--workflow", "child", "--format", "mermaid"], { cwd });
    expect(stdout).toMatch(/^flowchart TD\n.*newer/s);
  });

  test("a misspelt workflow gets the nearest name", async () => {
    expectRefusal(await runCli(["compile", "w", "--workflow", "chlid"], { cwd }), 'did you mean "child"?');
  });
});

test("codegen writes the client and the schema, and --check fails once they are stale", async () => {
  const file = (field: string) =>
    workflowFile("greet", same, { options: `input: z.object({ ${field}: z.string() })` });
  const cwd = createProject({ "w/greet.ts": file("name") });
  const command = ["codegen", "w", "--out", "src/api.ts"];
  const read = (name: string) => readFileSync(join(cwd, name), "utf8");

  expect((await runCli([...command, "--schema", "schema.graphql"], { cwd })).code).toBe(0);
  expect(read("src/api.ts")).toContain("name: string");
  expect(read("schema.graphql")).toContain("startGreet(");

  writeFiles(cwd, { "src/api.ts": read("src/api.ts").replaceAll("\n", "\r\n") });
  expect(await runCli([...command, "--check"], { cwd })).toMatchObject({ code: 0 });

  writeFiles(cwd, { "w/greet.ts": file("title") });
  expectRefusal(await runCli([...command, "--check"], { cwd }), "src/api.ts is out of date");
  expect(read("src/api.ts")).toContain("name: string");

  expectRefusal(await runCli(command.with(3, "w/greet.ts"), { cwd }), "Millrace did not generate");
  expect(read("w/greet.ts")).toBe(file("title"));
});

test.each([
  ['{"id": 1234567890123456789}', "--input:1:8: id would be rounded to 1234567890123456800"],
  ["@input.json", "input.json:1:2: [0] is too large for a number"],
  ["-", "stdin:1:1: The value would be rounded to 9007199254740992"],
  ['{"id": 1, "id": 2}', '--input:1: "id" is given twice'],
])("--input %s is refused, since a value would be lost", async (input, message) => {
  const cwd = createProject({ "a.json": pretty(jsonWorkflow("a")), "input.json": "[1e999]" });
  expectRefusal(
    await runCli(["run", "a.json", "--input", input], { cwd, stdin: "9007199254740993" }),
    message,
  );
});

test("init never overwrites a file", async () => {
  const cwd = createProject({ "workflows/hello.ts": "mine" });
  expectRefusal(await runCli(["init"], { cwd }), "workflows/hello.ts exists already");
  expect(readFileSync(join(cwd, "workflows/hello.ts"), "utf8")).toBe("mine");
});
