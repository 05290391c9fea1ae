import { expect, test } from "vitest";
import { planWorkflow } from "../../sdk/format/planner.js";
import { around, graph, LEAST, problemsOf } from "./definitions.js";

const posting = (body: unknown) => around("HTTP_REQUEST", { ...LEAST.HTTP_REQUEST, body });
const running = (argument: string) => around("PROCESS_EXECUTOR", { command: ["sh", "-c", argument] });

test.each([
  ["${payload.n:number}", "has an unknown suffix; expected :int"],
  ["${payload.n:number:-1}", "has an unknown suffix"],
  ["${context.x}", "read ${start.name}"],
  ["${sys.x}", "${env.MILLRACE_VAR_NAME}"],
  ["Bearer ${decrypted:key}", "write a secret as the whole value"],
  ["${env.HOME}", "must begin with MILLRACE_VAR_"],
  ["${payload.a} ${paylod.b}", "${paylod.b} is not a placeholder"],
  ["${payload.a", "${payload.a is not a placeholder"],
  ["${payload['a']}", "is not a path"],
  ["${payload.a?.b}", "is not a path"],
  ["${message.orderId}", "is not a path"],
])("%s is refused in a new definition, and a stored one still plans", (text, problem) => {
  for (const definition of [posting(text), running(text)]) {
    expect(problemsOf(definition)).toEqual([expect.stringContaining(problem)]);
    expect(planWorkflow(definition).nodes).toHaveLength(3);
  }
});

const bad = "${orderId}";

test.each([
  ["url", around("HTTP_REQUEST", { url: `https://example.com/${bad}` })],
  ["headers.a", around("HTTP_REQUEST", { ...LEAST.HTTP_REQUEST, headers: { a: bad } })],
  ["body.a[1]", posting({ a: [1, bad] })],
  ["workingDir", around("PROCESS_EXECUTOR", { ...LEAST.PROCESS_EXECUTOR, workingDir: bad })],
  ["env.A", around("PROCESS_EXECUTOR", { ...LEAST.PROCESS_EXECUTOR, env: { A: bad } })],
  ["payload.a", around("SUB_WORKFLOW", { ...LEAST.SUB_WORKFLOW, payload: { a: bad } })],
  ["variables.a", graph({ n: ["CONSTANT_SOURCE", { variables: { a: bad } }] }, "in > out", "n > out")],
  ["targetConfig.url", around("LOOP_STREAM", { targetPluginId: "HTTP_REQUEST", targetConfig: { url: bad } })],
])("placeholders are checked in %s", (path, definition) => {
  expect(problemsOf(definition)).toEqual([
    expect.stringContaining(`config.${path}: ${bad} is not a placeholder`),
  ]);
});

test("an escaped dollar sign, a colon in a name and a shell's variable in a command are valid", () => {
  const text =
    "${'$'}{context.x} ${payload.og:title:string} ${payload.a:b.c} ${payload.at:-12:00} ${message.id}";
  expect(problemsOf(posting(text))).toEqual([]);
  expect(problemsOf(running("echo ${HOME} ${1:-a.b} ${file%.txt}"))).toEqual([]);
});
