import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import express from "express";
import { workflow } from "millrace";
import { createHandler } from "millrace/server";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { z } from "zod";
import { useServer } from "../http/test-server.js";
import { type Answer, ask, readEvents, socketUrl, TRANSPORTS } from "../http/transports.js";
import { echo } from "./workflows.js";

const measure = workflow(
  { id: "measure", input: z.object({ size: z.number(), count: z.int().optional() }) },
  (start) => start.map("same", (value) => value),
);
const server = useServer({ workflows: [echo, measure] });

const ECHO = 'mutation ($input: JSON) { start(workflowId: "echo", input: $input) { awaitEnd { result } } }';
const BIG = "1234567890123456789";
const refusedAt = (path: string, message = /Write it as text/) => ({
  message: expect.stringMatching(message),
  extensions: { code: "BAD_INPUT", status: 400, problems: [{ path }] },
});

/** Requests are written by hand, since `JSON.stringify` cannot write these numbers. */
const operation = (variables: string, query = ECHO) =>
  `{"query":${JSON.stringify(query)},"variables":${variables}}`;
const post = (body: string | Uint8Array<ArrayBuffer>, headers = {}, url = server.url) =>
  fetch(`${url}/graphql`, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body,
  });

async function overSocket(...operations: string[]) {
  const socket = new WebSocket(socketUrl(server.url), "graphql-transport-ws");
  onTestFinished(() => socket.close());
  await once(socket, "open");
  socket.send('{"type":"connection_init"}');
  await once(socket, "message");
  const answers = operations.map(
    (_, place) =>
      new Promise<Answer>((resolve) =>
        socket.on("message", (text) => {
          const { id, type, payload } = JSON.parse(String(text));
          if (id === `${place}`) resolve(type === "error" ? { errors: payload } : payload);
        }),
      ),
  );
  for (const [id, body] of operations.entries())
    socket.send(`{"id":"${id}","type":"subscribe","payload":${body}}`);
  return Promise.all(answers);
}

describe.each<[string, (body: string) => Promise<Answer | undefined>]>([
  ["HTTP", async (body) => (await post(body)).json()],
  [
    "SSE",
    async (body) =>
      (await readEvents(await post(body, { accept: "text/event-stream" })).next()).value as Answer,
  ],
  ["WebSocket", async (body) => (await overSocket(body))[0]],
])("a variable over %s", (_, send) => {
  test.each([BIG, "-9007199254740993", `${BIG}.0`, "9.007199254740993e15", "1e999"])(
    "is refused for %s",
    async (number) => {
      const answer = await send(operation(`{"input":{"a\\"1":"${BIG}","ids":[1,{},${number}]}}`));
      expect(answer?.errors).toMatchObject([refusedAt("variables.input.ids[2]")]);
    },
  );

  test.each([
    ['{"input":1,"input":2}', "variables.input"],
    ['{"input":{"a":{"b":1},"c":[],"a":2}}', "variables.input.a"],
    ['{"input":[{},"]",{"a" : 1, "\\u0061" : 1}]}', "variables.input[2].a"],
    ['{"input":{"":1,"":2}}', 'variables.input[""]'],
  ])("is refused for the repeated key in %s", async (variables, path) => {
    expect((await send(operation(variables)))?.errors).toMatchObject([refusedAt(path, /given twice/)]);
  });

  test("is refused for a repeated key after deep nesting", async () => {
    const deep = `${"[".repeat(1e5)}${"]".repeat(1e5)}`;
    expect((await send(operation(`{"input":${deep},"input":1}`)))?.errors).toMatchObject([
      refusedAt("variables.input", /given twice/),
    ]);
  });

  test("is taken if a key is repeated only in other objects or in text", async () => {
    const input = { a: { a: "a" }, b: [{ a: 1 }, { a: '{"a":1,"a":2}' }, "a", "a"], A: "\\" };
    expect((await send(operation(JSON.stringify({ input }))))?.data.start.awaitEnd.result).toEqual(input);
  });

  test("is taken if its value stays the same, or it is a fraction", async () => {
    const input = `[9007199254740992,1e21,1234567890123456800,6.02214076E+23,0.10000000000000001,"[${BIG}]"]`;
    expect((await send(operation(`{"input":${input}}`)))?.data.start.awaitEnd.result).toEqual(
      JSON.parse(input),
    );
  });
});

test("a refusal on a socket concerns only its own operation", async () => {
  const [refused, taken] = await overSocket(operation(`{"input":${BIG}}`), operation('{"input":1}'));
  expect(refused?.errors).toMatchObject([refusedAt("variables.input")]);
  expect(taken?.data.start.awaitEnd.result).toBe(1);
});

test.each([
  [`{"id":${BIG}}`, /Write it as text/],
  ['{"id":"a","id":"b"}', /given twice/],
])("the variables %s in a URL are checked too", async (variables, message) => {
  const search = new URLSearchParams({ query: "query ($id: ID!) { execution(id: $id) { id } }", variables });
  expect((await (await fetch(`${server.url}/graphql?${search}`)).json()).errors).toMatchObject([
    refusedAt("variables.id", message),
  ]);
});

test("a repeated key in a literal is refused", async () => {
  const query = 'mutation { start(workflowId: "echo", input: { a: 1, a: 2 }) { id } }';
  expect((await ask(server.url, { query })).errors?.[0]?.message).toMatch(/only one input field named "a"/);
});

test.each([
  [`mutation { start(workflowId: "echo", input: { ids: [1, ${BIG}] }) { id } }`, "input.ids[1]"],
  ['mutation { start(workflowId: "echo", metadata: { a: 1e999 }) { id } }', "metadata.a"],
  [`mutation ($a: JSON = ${BIG}) { start(workflowId: "echo", input: $a) { id } }`, "$a"],
  [`mutation { signal(executionId: "any", name: "go", data: -${BIG}) { outcome } }`, "data"],
  [`mutation { startMeasure(input: { size: ${BIG} }) { id } }`, "input.size"],
])("the literal in %s is refused on every transport", async (query, path) => {
  for (const [, transport] of TRANSPORTS) {
    expect((await ask(server.url, { query }, transport)).errors).toMatchObject([refusedAt(path)]);
  }
});

test("a literal is taken if it keeps its value, as an ID always does", async () => {
  const query = "mutation { startMeasure(input: { size: 1e21 }) { awaitEnd { result } } }";
  expect((await ask(server.url, { query })).data.startMeasure.awaitEnd.result).toEqual({ size: 1e21 });
  expect(await ask(server.url, { query: `{ workflow(id: ${BIG}) { id } }` })).toEqual({
    data: { workflow: null },
  });
});

test("behind a body parser, which leaves no digits to check, every number past 2^53 is refused", async () => {
  const api = createHandler({ engine: server.engine, authenticate: () => ({ name: "kim", role: "ADMIN" }) });
  const app = createServer(express().use(express.json(), api.node));
  onTestFinished(async () => {
    await api.close();
    app.close().closeAllConnections();
  });
  await once(app.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(app.address() as AddressInfo).port}`;
  const send = async (number: string) =>
    (await post(operation(`{"input":{"ids":[${number}]}}`), {}, url)).json();
  for (const number of [BIG, "9007199254740993", "-1e21"]) {
    expect((await send(number)).errors).toMatchObject([refusedAt("variables.input.ids[0]")]);
  }
  expect((await send("9007199254740991")).data.start.awaitEnd.result).toEqual({ ids: [9007199254740991] });
});

test("a body that is not UTF-8 is refused, not stored with replacement characters", async () => {
  const response = await post(new Uint8Array(Buffer.from(operation('{"input":"Köln"}'), "latin1")));
  expect([response.status, (await response.json()).errors?.[0].message]).toEqual([
    400,
    expect.stringMatching(/utf-8/),
  ]);
});
