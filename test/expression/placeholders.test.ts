import { describe, expect, test } from "vitest";
import {
  compilePlaceholders,
  compileRequiredPlaceholders,
  compileSimpleTest,
  compileTemplate,
  compileUrl,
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
    expect(fill(`\${metadata${".a".repeat(1e6)}:-}`)).toBe("");
    expect(fill("${ payload.n:string  } ${ metadata.signal.data.by }")).toBe("3 Kim");
  });

  test.each<[Json, Json]>([
    ["${payload.n}", 3],
    ["${payload.list}", [{ a: 1 }]],
    ["${payload.none}", null],
    ["n=${payload.n}, ${payload.list}${payload.none:-}", 'n=3, [{"a":1}]'],
    ["${payload.list[0].a}${payload.list.0.a}", "11"],
    ["${metadata.a.b} ${metadata.signal.data.by}", "dotted Kim"],
    ["${message.id} ${start.a} ${env.MILLRACE_VAR_A}", "m1 5 open"],
    ["${env.MILLRACE_VAR_UNSET:-}", ""],
    ["${'$'}{payload.n} $${payload.n} ${'$'}{a}", "${payload.n} $3 ${a}"],
    [
      [
        "${payload.digits:integer}",
        "${payload.digits:float}",
        "${payload.yes:boolean}",
        "${payload.digits:INT}",
      ],
      [42, 42, true, 42],
    ],
    [
      {
        a: "${payload.missing}",
        b: { c: "${payload.missing:int}" },
        d: "${payload.none}",
        e: ["${payload.none}"],
      },
      { b: {}, d: null, e: [null] },
    ],
    [
      {
        a: "${payload.missing:-}",
        b: "${payload.none:-x:-y}",
        c: "${payload.n:-0}",
        d: "${payload.missing:int:-7}",
      },
      { a: "", b: "x:-y", c: 3, d: 7 },
    ],
    ["${start:-0} ${message:-hello} ${payload:x}", "${start:-0} ${message:-hello} ${payload:x}"],
    [{ a: "${payload.missing.deeper}", b: "${payload.constructor}" }, {}],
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

  test.each<[Json, string]>([
    [{ path: "users/${payload.usr}/files" }, "${payload.usr} is missing"],
    [{ path: "users/${payload.none}/files" }, "${payload.none} is null"],
    [{ authorization: "Bearer ${env.MILLRACE_VAR_UNSET}" }, "${env.MILLRACE_VAR_UNSET} is missing"],
    [{ ids: ["${payload.usr}"] }, "${payload.usr} is missing"],
  ])("%j fails instead of being empty", (value, problem) => {
    expect(() => fill(value)).toThrow(problem);
  });

  test("what a placeholder yields is not scanned again", () => {
    expect(fill("${payload.sly} ")).toBe("${env.MILLRACE_VAR_A} ");
    expect(fill("${payload}", "decrypted:api-key")).toBe("decrypted:api-key");
  });

  test.each([
    ["int", "many"],
    ["long", "9007199254740993"],
    ["integer", "-9007199254740993"],
    ["double", "9007199254740993"],
    ["double", "1234567890123456789012345"],
    ["double", "0x10"],
    ["bool", "1"],
  ])(":%s refuses %j", (type, payload) => {
    expect(() => fill(`\${payload:${type}}`, payload)).toThrow("cannot convert");
  });

  test.each([
    ["long", "9007199254740990.9", 9007199254740990],
    ["int", "0.99999999999999999999", 0],
    ["int", "1.5e3", 1500],
    ["double", "100000000000000000000", 1e20],
  ])(":%s keeps the digits of %j", (type, payload, expected) => {
    expect(fill(`\${payload:${type}}`, payload)).toBe(expected);
  });

  test.each(["HOME", "MILLRACE_SECRET_API_KEY", "YUKTA_VAR_A"])("the variable %s cannot be read", (name) => {
    expect(() => fill(`\${env.${name}}`)).toThrow("must begin with MILLRACE_VAR_");
  });

  describe("in a URL or a command", () => {
    const scope = {
      message: { payload: { id: 0, none: null, blank: "" } },
      start: () => null,
      env,
      onSecret() {},
    };
    const url = (source: string) => compileUrl(source, encodeURIComponent)(scope);

    test.each([
      ["/orders/${payload.missing}", "${payload.missing} is missing"],
      ["/orders?id=${payload.none}", "${payload.none} is null"],
      ["${env.MILLRACE_VAR_UNSET}/orders", "is missing"],
      ["/orders/${payload.blank}", "is empty"],
      ["/orders/${payload.blank}/lines", "is empty"],
      ["/orders/${payload.blank}${payload.blank}?force", "is empty"],
    ])("%s fails", (source, problem) => {
      expect(() => url(source)).toThrow(problem);
    });

    test.each([
      ["/orders/${payload.id}?q=/${payload.blank}", "/orders/0?q=/"],
      ["/orders${payload.blank}/${payload.blank}${payload.id}", "/orders/0"],
      ["/orders/${payload.missing:-}?after=${payload.none:int:-}", "/orders/?after="],
    ])("%s is %s", (source, expected) => {
      expect(url(source)).toBe(expected);
    });

    test("a command's argument cannot be missing", () => {
      const command = (argument: string) => compileRequiredPlaceholders(["ls", argument])(scope);
      expect(() => command("/data/${payload.missing}")).toThrow("write ${payload.missing:-}");
      expect(command("/data/${payload.missing:-}")).toEqual(["ls", "/data/"]);
    });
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
