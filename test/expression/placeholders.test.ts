import { describe, expect, test } from "vitest";
import {
  compilePlaceholders,
  compileSimpleTest,
  compileTemplate,
  namesSecret,
} from "../../sdk/expression/index.js";
import type { Json } from "../../sdk/expression/json.js";

const message = {
  id: "m1",
  payload: { n: 3, digits: "42", yes: "TRUE", list: [{ a: 1 }], none: null, sly: "${env.MILLRACE_VAR_A}" },
  metadata: { "signal.data": { by: "Kim" }, "a.b": "dotted" },
};
const env = { MILLRACE_VAR_A: "open", HOME: "/home", MILLRACE_SECRET_API_KEY: "s3cret" };

function fill(value: Json, payload: Json = message.payload, secrets: string[] = []) {
  const onSecret = (secret: string) => secrets.push(secret);
  return compilePlaceholders(value)({
    message: { ...message, payload },
    start: () => ({ a: 5 }),
    env,
    onSecret,
  });
}

describe("placeholders", () => {
  test("a million spaces or dots in one do not stall the server", () => {
    const unclosed = `\${payload.${" ".repeat(1e6)}`;
    expect(fill(unclosed)).toBe(unclosed);
    expect(fill(`\${metadata${".a".repeat(1e6)}}`)).toBe("");
    expect(fill("${ payload.n:string  } ${ metadata.signal.data.by }")).toBe("3 Kim");
  });

  test.each<[Json, Json]>([
    ["${payload.n}", 3],
    ["${payload.list}", [{ a: 1 }]],
    ["${payload.none}", null],
    ["n=${payload.n}, ${payload.list}${payload.none}", 'n=3, [{"a":1}]'],
    ["${payload.list[0].a}${payload.list.0.a}", "11"],
    ["${metadata.a.b} ${metadata.signal.data.by}", "dotted Kim"],
    ["${message.id} ${start.a} ${env.MILLRACE_VAR_A}", "m1 5 open"],
    ["${env.HOME}${env.MILLRACE_SECRET_API_KEY}", ""],
    ["${payload.missing.deeper}", ""],
    ["${payload.constructor}", ""],
    [
      ["${payload.digits:int}", "${payload.digits:long}", "${payload.digits:double}"],
      [42, 42, 42],
    ],
    [
      { a: "${payload.yes:bool}", "${payload.n}": { b: "${payload.n:string}" } },
      { a: true, "${payload.n}": { b: "3" } },
    ],
    ["${HOME} ${payloads} ${payload.n", "${HOME} ${payloads} ${payload.n"],
  ])("%j gives %j", (value, expected) => {
    expect(fill(value)).toEqual(expected);
  });

  test("what a placeholder yields is not scanned again", () => {
    expect(fill("${payload.sly} ")).toBe("${env.MILLRACE_VAR_A} ");
    expect(fill("${payload}", "decrypted:api-key")).toBe("decrypted:api-key");
  });

  test.each([
    ["int", "many"],
    ["long", "9007199254740993"],
    ["double", "0x10"],
    ["bool", "1"],
  ])(":%s refuses %j", (type, payload) => {
    expect(() => fill(`\${payload:${type}}`, payload)).toThrow("cannot convert");
  });

  test("a whole value that names a secret is read from the environment and reported", () => {
    const secrets: string[] = [];
    expect(fill(["decrypted:api-key", "a decrypted:api-key"], null, secrets)).toEqual([
      "s3cret",
      "a decrypted:api-key",
    ]);
    expect(secrets).toEqual(["s3cret"]);
    expect([namesSecret({ a: ["decrypted:x"] }), namesSecret({ "decrypted:x": 1 })]).toEqual([true, false]);
  });

  test("a missing secret says which variable to set", () => {
    expect(() => fill("decrypted:db.password")).toThrow("set MILLRACE_SECRET_DB_PASSWORD");
  });
});

describe("templates", () => {
  test("holes are filled unescaped, and a missing value is empty", () => {
    const template = compileTemplate('{"a":{{{ payload.a }}}} {{payload.b.c}}{{id}}');
    expect(template({ id: "m1", payload: { a: "<&>{{id}}" } })).toBe('{"a":{<&>{{id}}}} m1');
  });

  test.each([
    ["a {{payload.x", "column 14: expected '}}'"],
    ["{{name}}", "column 3: expected a path such as payload.name"],
  ])("%j is a syntax error", (source, problem) => {
    expect(() => compileTemplate(source)).toThrow(problem);
  });
});

describe("simple tests", () => {
  test.each([
    ["payload.n == '3'", true],
    ["payload.n=='4'", false],
    ["payload.none == ''", false],
    ["metadata.a.b == 'dotted'", true],
    ["payload.n exists", true],
    ["payload.none exists", false],
    ["payload.missing.deeper exists", false],
    [String.raw`payload.digits matches '\d+'`, true],
    ["payload.digits matches '4'", false],
  ])("%s is %s", (source, expected) => {
    expect(compileSimpleTest(source)(message)).toBe(expected);
  });

  test.each([
    ["n == '3'", "column 1: expected a path under payload. or metadata."],
    ["payload.n > 3", "column 11: expected '==', 'exists' or 'matches'"],
    ["payload.n == 3", "column 14: expected text in quotes"],
    ["payload.n exists and true", "column 18: expected the end"],
    ["payload.n matches '('", "column 19: the pattern is not valid"],
  ])("%j is a syntax error", (source, problem) => {
    expect(() => compileSimpleTest(source)).toThrow(problem);
  });
});
