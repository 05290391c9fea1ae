import { buffer } from "node:stream/consumers";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { type Config, line } from "./support/graph.js";
import { setProxyVariables, useMockServer } from "./support/mock-server.js";
import { SECRET, secretBench } from "./support/secret-bench.js";

const { bench } = secretBench({ maxMessageBytes: 100_000 });

let next: { status?: number; headers?: Record<string, string>; body?: Buffer | string } = {};
let received: { url?: string; headers: Config; body: string };
const { origin } = useMockServer(async (request, response) => {
  received = { url: request.url, headers: request.headers, body: String(await buffer(request)) };
  response.writeHead(next.status ?? 200, next.headers).end(next.body);
});
beforeAll(() => setProxyVariables({}));

function call(response: typeof next, config: Config = {}, input?: unknown) {
  next = response;
  return bench.run(line({ node: ["HTTP_REQUEST", { url: origin(), ...config }] }), input);
}
const replyTo = async (...given: Parameters<typeof call>) =>
  (await (await call(...given)).results())[0] as Config;
const failureOf = async (...given: Parameters<typeof call>) => (await call(...given)).failure();
const typed = (type: string, body: Buffer | string, more = {}) => ({
  headers: { "content-type": type, ...more },
  body,
});
const encoded = (encoding: string, body: Buffer | string) =>
  typed("application/json", body, { "content-encoding": encoding });
const latin1 = (text: string) => Buffer.from(text, "latin1");

describe("a response", () => {
  const json = '{"city":"Köln"}';

  test.each([
    ["gzip", gzipSync(json)],
    ["X-GZIP", gzipSync(json)],
    ["deflate", deflateSync(json)],
    ["deflate", deflateRawSync(json)],
    ["br", brotliCompressSync(json)],
    ["gzip, identity, br", brotliCompressSync(gzipSync(json))],
    ["UTF-8", Buffer.from(json)],
  ])("with Content-Encoding %s is decoded", async (encoding, body) => {
    expect((await replyTo(encoded(encoding, body))).body).toEqual({ city: "Köln" });
  });

  test("to HEAD has an empty body, whatever its headers say", async () => {
    const reply = await replyTo(typed("image/png", "", { "content-encoding": "gzip" }), { method: "HEAD" });
    expect([reply.body, reply.bodyEncoding]).toEqual(["", undefined]);
  });

  test.each([
    [encoded("gzip", gzipSync(json).subarray(0, -9)), /^HttpTransportError: .* not valid gzip/],
    [encoded("gzip", gzipSync(Buffer.alloc(1e7))), /larger than the limit of 100,000 bytes/],
    [encoded("br", brotliCompressSync(Buffer.alloc(2e5))), /larger than the limit of 100,000 bytes/],
    [encoded("gzip,".repeat(6), "a"), /more than 5 content encodings/],
  ])("that cannot be decompressed, or is then too large, fails (%#)", async (response, failure) => {
    expect(await failureOf(response)).toMatch(failure);
  });

  test.each<readonly [string, string | Buffer, unknown]>([
    ["text/plain; charset=ISO-8859-15", latin1("K\xf6ln \xa4"), "Köln €"],
    ['text/plain;CHARSET="windows-1252"', latin1("\x93\x80\x94"), "“€”"],
    ["text/plain; charset=Shift_JIS", latin1("\x93\x8c\x8b\x9e"), "東京"],
    ["application/json; charset=utf-16le", Buffer.from(`\ufeff${json}`, "utf16le"), { city: "Köln" }],
    ["application/json", `\ufeff${json}`, { city: "Köln" }],
    ...["us-ascii", "ISO-8859-1", "utf8mb4", "'utf-8'", "binary"].map(
      (charset) => [`application/json; charset=${charset}`, json, { city: "Köln" }] as const,
    ),
    ["application/json; charset=ISO-8859-1", latin1(json), { city: "Köln" }],
    ["application/json; charset=utf-16le", Buffer.from("[1]", "utf16le"), [1]],
    ["application/soap+xml; charset=ISO-8859-1", latin1("<ö/>"), "<ö/>"],
    ["text/plain; charset=utf8mb4", "Köln", "Köln"],
    ["text/plain; charset=us-ascii", "Köln", "Köln"],
    ["text/plain; charset=utf-16", Buffer.from("\ufeffKöln", "utf16le"), "Köln"],
    ["text/plain; charset=UTF-16", Buffer.from("\ufeffKöln", "utf16le").swap16(), "Köln"],
    ["application/octet-stream", "Köln", "Köln"],
    ["image/svg+xml", "<svg/>", "<svg/>"],
  ])("of type %s is text", async (type, bytes, body) => {
    const reply = await replyTo(typed(type, bytes));
    expect([reply.body, reply.bodyEncoding]).toEqual([body, undefined]);
  });

  test.each([
    ["image/png", latin1("\x89PNG\r\n\x1a\n"), {}],
    ["application/pdf", latin1("%PDF-1.4"), {}],
    ["application/octet-stream", latin1("\0\x01\x02"), {}],
    ["application/octet-stream;charset=ISO-8859-1", latin1("\xff\xd8\xff"), {}],
    ["application/zip;charset=UTF-8", latin1("PK\x03\x04\0\0"), {}],
    [
      "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet;charset=ISO-8859-1",
      latin1("PK\x03\x04\0\xe9"),
      {},
    ],
    ["text/plain", latin1("K\xf6ln"), {}],
    ["text/plain; charset=utf-8", latin1("caf\xc3"), {}],
    ["text/plain; charset=unheard-of", latin1("K\xf6ln"), {}],
    ["text/plain; charset=latin1", latin1("\x28\xb5\x2f\xfd"), { "content-encoding": "zstd" }],
  ])("of type %s that is not text is base64, and marked so", async (type, bytes, more) => {
    expect(await replyTo(typed(type, bytes, more))).toMatchObject({
      body: bytes.toString("base64"),
      bodyEncoding: "base64",
    });
  });

  test("has a secret removed before it becomes base64", async () => {
    const { body } = await replyTo(typed("image/png", latin1(`\xff${SECRET}`)), {
      headers: { key: "decrypted:key" },
    });
    expect(atob(body)).toBe("\xff[secret]");
  });

  test.each(["1234567890123456789", "1000000000000000000000"])(
    "has the id %s as text, so the next request sends the same id",
    async (id) => {
      next = typed("application/json", `{"id":${id},"more":[-9007199254740993,1e999,1e21,0.1]}`);
      const run = await bench.run(
        line({
          read: ["HTTP_REQUEST", { url: origin() }],
          node: ["HTTP_REQUEST", { url: `${origin()}/\${payload.body.id}`, method: "DELETE" }],
        }),
      );
      expect(received.url).toBe(`/${id}`);
      expect(await run.results()).toMatchObject([
        { body: { more: ["-9007199254740993", "1e999", 1e21, 0.1] } },
      ]);
    },
  );
});

describe("a request", () => {
  const FORM = "application/x-www-form-urlencoded";
  const post = (type: string, body: unknown) => ({ method: "POST", headers: { "Content-Type": type }, body });

  test("has a User-Agent, unless the node sets its own", async () => {
    await call({});
    expect(received.headers["user-agent"]).toBe("millrace");
    await call({}, { headers: { "User-Agent": "shop" } });
    expect(received.headers["user-agent"]).toBe("shop");
  });

  test.each([FORM, "multipart/form-data"])("of type %s sends an object as a form", async (type) => {
    await call({}, post(type, { text: "${payload}", list: [1, true], map: { a: 1 }, none: null }), "é &a=+");
    const form = await new Response(received.body, {
      headers: { "content-type": received.headers["content-type"] },
    }).formData();
    expect([...form]).toEqual([
      ["text", "é &a=+"],
      ["list", "1"],
      ["list", "true"],
      ["map", '{"a":1}'],
      ["none", ""],
    ]);
    expect(await failureOf({}, post(type, [1]))).toMatch("must be an object or text");
  });

  test("keeps a placeholder's text inside its field of a form that is written as text", async () => {
    await call({}, post(FORM, "name=${payload}&a=1"), "x&admin=1");
    expect(received.body).toBe("name=x%26admin%3D1&a=1");
    await call({}, post(FORM, "${payload}"), "a=1&b=2");
    expect(received.body).toBe("a=1&b=2");
  });

  test("hides a secret that comes back as a form wrote it", async () => {
    vi.stubEnv("MILLRACE_SECRET_PHRASE", "a b!");
    expect((await replyTo({ body: "key=a+b%21" }, post(FORM, { key: "decrypted:phrase" }))).body).toBe(
      "key=[secret]",
    );
    expect(received.body).toBe("key=a+b%21");
  });

  test("is refused if its text would be read in another charset than it is sent in", async () => {
    expect(await failureOf({}, post("text/xml; charset=ISO-8859-1", "Köln"))).toMatch("sent as UTF-8");
    expect(await failureOf({}, post("text/xml; charset=ISO-8859-1", "Bonn"))).toBeNull();
  });
});

describe("a body that is written as text", () => {
  const put = (type: string, body: string) => ({ method: "PUT", headers: { "Content-Type": type }, body });
  const sly = 'a","admin":"x\\\n';

  test.each([
    ['{"name":"${payload.sly}"}', { name: sly }],
    ['{"name":${payload.sly}}', { name: sly }],
    ['{"a":"\\"${payload.list}\\\\","b":${payload.list}}', { a: '"["x"]\\', b: ["x"] }],
    ["[${payload.none},${payload.digits},${payload.digits:string}]", [null, 42, "42"]],
    ['[${payload.missing:-[]},"${payload.missing:-a\\nb}"]', [[], "a\nb"]],
    ["[${payload.surname:-null},${payload.none:-null}]", ["null", null]],
    ["${payload.document}", { a: 1 }],
  ])("as JSON, %s keeps each value in its place", async (body, sent) => {
    const input = { sly, list: ["x"], none: null, digits: "42", surname: "null", document: '{"a":1}' };
    await (await call({}, put("application/json; charset=utf-8", body), input)).results();
    expect(JSON.parse(received.body)).toEqual(sent);
  });

  test.each([
    ["text/xml", '<a b="${payload}"/>', '<a b="&#34;]]&#62;&#60;&#38;"/>'],
    ["application/soap+xml", "<![CDATA[${payload}]]>", "<![CDATA[]]>&#34;]]&#62;&#60;&#38;<![CDATA[]]>"],
    ["text/plain", "a ${payload}", 'a "]]><&'],
  ])("as %s, %s is escaped for that type", async (type, body, sent) => {
    await (await call({}, put(type, body), '"]]><&')).results();
    expect(received.body).toBe(sent);
  });

  test.each([
    [{}, "${payload.doc} is missing"],
    [{ doc: null }, "${payload.doc} is null"],
  ])("is not sent empty for the payload %j", async (input, problem) => {
    expect(await failureOf({}, put("text/plain", "${payload.doc}"), input)).toMatch(problem);
  });
});
