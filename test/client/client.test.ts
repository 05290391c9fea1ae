import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import fc from "fast-check";
import {
  type Client,
  type ClientOptions,
  createClient,
  ExecutionError,
  type ExecutionHandle,
  MillraceError,
  paginate,
  ServerError,
} from "millrace/client";
import { serve } from "millrace/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { waitingIn } from "../graphql/changing.js";
import { useServer } from "../http/test-server.js";
import { ROOT } from "../support/cli.js";
import { anyDatabase } from "../support/databases.js";
import { collect, eventually, range, reaches, refusal } from "../support/engines.js";
import { unreliableNetwork } from "./unreliable-network.js";
import { count, type failsOnce, review, type TypesOf, workflows } from "./workflows.js";

const KEY = "the-key-of-the-client-tests";
const server = useServer({ workflows, apiKeys: [{ key: KEY, role: "ADMIN" }] });
const silent = { debug() {}, info() {}, warn() {}, error() {} };
const verdict = { data: { by: "Kim" } };

function connect(options: Partial<ClientOptions> = {}) {
  const client = createClient({ url: `${server.url}/graphql`, key: KEY, ...options });
  return {
    ...client,
    count: client.workflow<TypesOf<typeof count>>("count"),
    review: client.workflow<TypesOf<typeof review>>("review"),
    failsOnce: client.workflow<TypesOf<typeof failsOnce>>("fails-once"),
  };
}

async function waitingReview(items: string[], options?: Partial<ClientOptions>) {
  const run = await connect().review.start(items);
  await reaches(run, "WAITING");
  onTestFinished(async () => void (await server.engine.operations.cancel(run.id)));
  return connect(options).review.get(run.id);
}

describe("a handle", () => {
  test("reads over the network exactly what it reads in process", async () => {
    const remote = await waitingReview(["a", "b"]);
    const local = server.engine.get(review, remote.id);
    await remote.signal("verdict", verdict);
    await eventually(async () => expect((await local.output("note")).edges).toHaveLength(1));
    await reaches(local, "WAITING");

    const readings = async (run: Pick<typeof remote, keyof typeof remote>) => ({
      summary: await run.summary(),
      input: await run.input(),
      nodes: await run.nodes(),
      waits: await run.waits(),
      blockedBy: await run.blockedBy(),
      output: await run.output("items", { first: 1 }),
      history: await run.history(),
      ofOneNode: await run.history({ nodeId: "editor", first: 2 }),
      ofOneType: await run.history({ types: ["WaitOpened"] }),
    });
    expect(await readings(remote)).toEqual(await readings(local));
  });

  type Run = Pick<ExecutionHandle, keyof ExecutionHandle>;
  const outcomeOf = (call: Promise<unknown>) =>
    call.then(
      (value) => ({ value }),
      ({ name, code, message, problems }) => ({ name, code, message, problems }),
    );

  test.each<[string, (run: Run) => Promise<unknown>]>([
    ["summary", (run) => run.summary()],
    ["input", (run) => run.input()],
    ["nodes", (run) => run.nodes()],
    ["waits", (run) => run.waits()],
    ["blockedBy", (run) => run.blockedBy()],
    ["output", (run) => run.output("numbers")],
    ["history", (run) => run.history()],
    ["events", (run) => run.events().next()],
    ["watch", (run) => run.watch().next()],
    ["awaitEnd", (run) => run.awaitEnd()],
    ["result", (run) => run.result()],
    ["signal", (run) => run.signal("verdict")],
    ["restart", (run) => run.restart()],
    ["retryNode", (run) => run.retryNode("numbers")],
    ["resume", (run) => run.resume()],
    ["cancel", (run) => run.cancel()],
  ])("refuses %s of a deleted execution as it does in process", async (_, call) => {
    const id = crypto.randomUUID();
    const remote = await outcomeOf(call(connect().get(id)));
    expect(remote).toEqual(refusal("NOT_FOUND", "no longer restartable"));
    expect(await outcomeOf(call(server.engine.get(count.definition, id)))).toEqual(remote);
  });

  test.each<[keyof Run, unknown[], string]>([
    ["signal", ["verdict", { ...verdict, decison: "reject" }], 'did you mean "decision"?'],
    ["signal", ["verdict", "reject"], "The options of signal must be an object"],
    ["cancel", [{ noUndo: true }], 'cancel has no option "noUndo"'],
    ["cancel", [{ undo: "false" }], "undo must be a boolean"],
    ["cancel", [false], "It takes undo."],
    ["upgrade", ["editor"], "It takes from."],
    ["restart", [{ from: "editor" }], "must be a node's id"],
    ["restart", [undefined, { key: "a" }], 'no option "key"'],
    ["retryNode", [], "must be a node's id"],
    ["redoFailed", ["editor", { again: [] }], 'no option "again"'],
    ["resume", [{ onStarted: true }], 'no option "onStarted"'],
  ])("refuses %s with %j, and does nothing", async (command, args, message) => {
    const remote = await waitingReview(["a"]);
    for (const run of [remote, server.engine.get(review, remote.id)])
      await expect(Reflect.apply(run[command] as () => unknown, run, args)).rejects.toEqual(
        refusal("BAD_INPUT", message),
      );
    expect(await remote.waits()).toHaveLength(1);
  });

  test("a start, and a signal by key or to an approval, refuse an unknown option", async () => {
    const [client, options] = [connect(), { idempotencyKey: "once", tx: {} }];
    await waitingReview(["a"]);
    const [approval] = (await client.approvals()).edges;
    for (const call of [
      () => client.count.start({ to: 1 }, options),
      () => client.start("count", { to: 1 }, options),
      () => server.engine.start(count, { to: 1 }, options),
      () => client.byKey("review", "k").signal("verdict", options),
      () => approval?.node.answer(options),
    ])
      await expect(call()).rejects.toEqual(refusal("BAD_INPUT", 'no option "tx"'));
  });

  test.each<[string, (run: Run) => Promise<unknown>]>([
    ["the output of an unknown node", (run) => run.output("number")],
    ["the history of an unknown node", (run) => run.history({ nodeId: "number" })],
    ["a bad cursor", (run) => run.output("numbers", { after: "~x" })],
    ["too large a page", (run) => run.history({ first: 1001 })],
    ["a retry of a node that succeeded", (run) => run.retryNode("numbers")],
    ["an unknown signal", (run) => run.signal("verdict")],
  ])("refuses %s as it does in process", async (_, call) => {
    const remote = await connect().start("count", { to: 1 });
    await remote.awaitEnd();
    const refused = await outcomeOf(call(remote));
    expect(refused).toMatchObject({ name: "MillraceError" });
    expect(await outcomeOf(call(server.engine.get(count.definition, remote.id)))).toEqual(refused);
  });

  test("refuses an option that is NaN, instead of leaving it out", async () => {
    const client = connect();
    const run = await client.count.start({ to: 1 });
    await expect(client.count.start({ to: 1 }, { priority: Number.NaN })).rejects.toEqual(
      refusal("BAD_INPUT", "priority"),
    );
    await expect(run.history({ first: Number.NaN })).rejects.toEqual(refusal("BAD_INPUT", "first"));
    await expect(client.setLimits({ maxConcurrent: Number.NaN })).rejects.toEqual(
      refusal("BAD_INPUT", "maxConcurrent"),
    );
  });

  test("waits for the automatic resume when the server cuts a wait short after the abort", async () => {
    const { id } = await connect().count.start({ to: 1 });
    const send = vi.fn<typeof fetch>(fetch).mockImplementationOnce(async (...request) => {
      const answer = await (await fetch(...request)).text();
      return new Response(answer.replace('"SUCCESS"', '"ABORTED"'));
    });
    expect(await connect({ fetch: send }).get(id).result()).toBe(1);
  });

  test("gives any JSON value back exactly", async () => {
    const client = connect();
    const comesBack = fc.asyncProperty(fc.jsonValue({ stringUnit: "binary" }), async (value) => {
      const run = await client.start("echo", { value });
      expect(JSON.stringify(await run.result())).toBe(JSON.stringify(value));
    });
    const examples = [JSON.parse('{"__proto__":"\\u0000\\ud800","b":1,"a":2}'), "123", null, false];
    await fc.assert(comesBack, { seed: 5, numRuns: 25, examples: examples.map((value) => [value]) });
  });

  test("takes two requests from start to result", async () => {
    const send = vi.fn(fetch);
    expect(await (await connect({ fetch: send }).count.start({ to: 1 })).result()).toBe(1);
    expect(send).toHaveBeenCalledTimes(2);
  });

  test("downloads one result to learn that there are many", async () => {
    const { id } = await connect().count.start({ to: 3 });
    let answer = "";
    const send = async (url: string, init: RequestInit) => {
      answer = await (await fetch(url, init)).text();
      return new Response(answer);
    };
    await expect(connect({ fetch: send }).get(id).result()).rejects.toMatchObject({ code: "MANY_RESULTS" });
    expect(answer.match(/"payload"/g)).toHaveLength(1);
  });

  test("pages through results and a node's messages", async () => {
    const run = await connect().count.start({ to: 1200 });
    const numbers = range(1200).map((index) => index + 1);
    expect(await run.results()).toEqual(numbers);
    expect((await collect(run.messages("numbers"))).map(({ payload }) => payload)).toEqual(numbers);
  });

  test.each([
    [0, "NO_RESULT"],
    [2, "MANY_RESULTS"],
  ])("refuses to call %i results the result, here and in process", async (to, code) => {
    const run = await connect().count.start({ to });
    await expect(run.result()).rejects.toMatchObject({ name: "ExecutionError", code });
    await expect(server.engine.get(count, run.id).result()).rejects.toMatchObject({ code });
  });

  test("throws the failure, and follows the retry that mends it", async () => {
    const run = await connect().failsOnce.start();
    const error = await run.result().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ExecutionError);
    expect(error).toMatchObject({ code: "FAILURE", failure: { nodeId: "try", message: "Not this time" } });
    expect(error.message).toBe(`Execution ${run.id} of "fails-once" failed at node "try": Not this time`);

    const retry = await run.retryNode("try");
    expect(await run.result()).toBe("second time");
    expect((await run.awaitEnd()).status).toBe("FAILURE");
    expect((await collect(run.watch())).at(-1)).toMatchObject({ id: run.id, status: "FAILURE" });
    expect((await collect(run.watch({ follow: true }))).at(-1)).toMatchObject({
      id: retry.id,
      status: "SUCCESS",
    });
  });

  test("restarts and cancels, and passes on a refusal with its code", async () => {
    const run = await waitingReview(["a"]);
    await expect(run.resume()).rejects.toMatchObject({
      name: "MillraceError",
      code: "NOT_ABORTED",
      status: 409,
    });
    const again = await run.restart("editor");
    expect((await again.summary()).originId).toBe(run.id);
    await again.cancel();
    await expect(again.result()).rejects.toMatchObject({ code: "CANCELLED" });
  });

  test("refuses a double click, though each signal is keyed", async () => {
    const run = await waitingReview(["a", "b"]);
    await run.signal("verdict", verdict);
    await expect(run.signal("verdict", verdict)).rejects.toEqual(refusal("NOT_WAITING"));
  });
});

describe("a client", () => {
  test("lists, counts and pages executions, and finds children", async () => {
    const client = connect();
    const parents = client.workflow("parent", "family");
    const runs = [await parents.start(), await parents.start(), await parents.start()];
    await Promise.all(runs.map((run) => run.result()));

    const listed = await collect(paginate(({ after }) => parents.executions({ after, first: 2 })));
    expect(listed.map(({ id }) => id)).toEqual(runs.map(({ id }) => id).reverse());
    expect(await client.countExecutions({ namespace: "family", status: ["SUCCESS"] })).toBe(6);
    expect((await client.children(runs[0]?.id as string)).edges).toMatchObject([
      { node: { workflowId: "echo" } },
    ]);
  });

  test("answers an approval once, and never the next with it", async () => {
    const run = await waitingReview(["a", "b"]);
    const client = connect();
    const [approval] = (await client.review.approvals()).edges.map(({ node }) => node);
    expect(approval).toMatchObject({ executionId: run.id, workflowId: "review", message: { payload: "a" } });
    expect((await client.count.approvals()).edges).toEqual([]);
    expect((await client.approvals({ executionId: run.id })).edges).toHaveLength(1);

    expect(await approval?.answer(verdict)).toEqual({
      outcome: "ACCEPTED",
      executionId: run.id,
      expiresAt: null,
    });
    await eventually(async () => expect((await client.approvals()).edges[0]?.node.message.payload).toBe("b"));
    await expect(approval?.answer(verdict)).rejects.toEqual(refusal("NOT_WAITING"));
  });

  test("validates, deploys and finds workflows, and sets limits", async () => {
    const client = connect();
    const nodes = [
      { nodeId: "in", type: "API_TRIGGER" },
      { nodeId: "out", type: "RESULT_TERMINAL" },
    ];
    const definition = { workflowId: "plain", nodes, edges: [{ source: "in", target: "out" }] };
    const place = { namespace: "deployed" };

    expect(await client.validate({ ...definition, edges: [] })).not.toEqual([]);
    const deployed = await client.deploy(definition, place);
    expect(deployed).toEqual(await server.engine.operations.workflows("deployed"));
    expect(await client.listWorkflows(place)).toEqual(deployed);
    expect(await client.findWorkflow("plain", place)).toEqual(deployed[0]);
    expect(await client.findWorkflow("plain")).toBeNull();
    expect(await client.setLimits({ queueCapacity: 7 })).toEqual({
      ...(await client.limits()),
      queueCapacity: 7,
    });
  });

  test("sends any GraphQL", async () => {
    const client = connect();
    const { id } = await client.count.start({ to: 1 });
    expect(await client.request("{ viewer { role } }")).toEqual({ viewer: { role: "ADMIN" } });
    const updates = await collect(
      client.subscribe("subscription($id: ID!) { execution(id: $id) { result } }", { id }),
    );
    expect(updates.at(-1)).toEqual({ execution: { result: 1 } });
  });

  test("gives the path of bad input, whether the server or JSON cannot take it", async () => {
    const client = connect();
    await expect(client.count.start({ to: 1.5 })).rejects.toMatchObject({
      code: "BAD_INPUT",
      problems: [{ path: "to" }],
    });
    await expect(client.start("echo", { value: [Number.NaN] })).rejects.toEqual(
      refusal("BAD_INPUT", "value[0] in the input is NaN"),
    );
  });

  test("says what is wrong with an address", async () => {
    expect(() => createClient({ url: "localhost:4000" })).toThrow(/is not an address such as/);
    const renderedOnServer = createClient({ url: "/graphql" });
    await expect(renderedOnServer.limits()).rejects.toEqual(
      refusal("BAD_INPUT", "is not an address such as"),
    );
    await expect(connect({ url: `${server.url}/elsewhere` }).limits()).rejects.toThrow(
      "The API is at /graphql",
    );
  });

  test.each([
    [200, ServerError, "no GraphQL"],
    [401, MillraceError, "UNAUTHENTICATED"],
    [502, MillraceError, "UNAVAILABLE"],
  ])("makes sense of a page with status %i from something else", async (status, kind, meaning) => {
    const client = connect({ retryForMs: 0, fetch: async () => new Response("<html>", { status }) });
    const error = await client.limits().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(kind);
    expect(`${error.code} ${error.message}`).toContain(meaning);
  });

  test("bundles for a browser to under 24 kB gzipped, with the hooks", async () => {
    const { outputFiles } = await build({
      stdin: {
        contents: 'export * from "millrace/client"; export * from "millrace/react";',
        resolveDir: join(ROOT, "test"),
      },
      conditions: ["millrace-source"],
      external: ["react"],
      format: "esm",
      bundle: true,
      minify: true,
      write: false,
    });
    expect(outputFiles[0]?.text).toContain("useExecution");
    expect(gzipSync(outputFiles[0]?.contents as Uint8Array).length).toBeLessThan(24_000);
  });
});

describe("when answers are lost", () => {
  test("a start that is sent again starts one execution", async () => {
    const network = await unreliableNetwork(server.url);
    const before = await connect().countExecutions({ workflowId: "count" });
    network.answersToLose = 2;
    const run = await connect({ url: network.url }).count.start({ to: 1 });

    expect(network.answersToLose).toBe(0);
    expect(await run.result()).toBe(1);
    expect(await connect().countExecutions({ workflowId: "count" })).toBe(before + 1);
  });

  test("a signal that is sent again answers one wait", async () => {
    const network = await unreliableNetwork(server.url);
    const run = await waitingReview(["a", "b"], { url: network.url });
    network.answersToLose = 2;

    expect((await run.signal("verdict", verdict)).outcome).toBe("ACCEPTED");
    await eventually(async () => expect((await run.output("note")).edges).toHaveLength(1));
    await reaches(run, "WAITING");
    expect((await run.output("editor")).edges).toHaveLength(1);
  });

  test("a request whose answers always break off gives up", async () => {
    const breakingOff = () =>
      new ReadableStream({ start: (body) => void setTimeout(() => body.error(), 600) });
    const client = connect({ retryForMs: 100, fetch: async () => new Response(breakingOff()) });
    await expect(client.limits()).rejects.toEqual(refusal("UNAVAILABLE"));
  });

  test.each([
    ["throws", () => JSON.parse("{")],
    ["rejects", async () => JSON.parse("{")],
  ])("an onConnectionChange that %s is reported, and the call goes on", async (_, onConnectionChange) => {
    const report = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => report.mockRestore());
    const network = await unreliableNetwork(server.url);
    network.answersToLose = 1;
    const run = await connect({ url: network.url, onConnectionChange }).count.start({ to: 1 });

    expect(await run.result()).toBe(1);
    expect(report.mock.calls).toEqual(
      Array(2).fill([expect.stringContaining("onConnectionChange"), expect.any(SyntaxError)]),
    );
  });

  test("a restart is sent again, and makes one execution", async () => {
    const network = await unreliableNetwork(server.url);
    const { id } = await connect().count.start({ to: 1 });
    network.answersToLose = 2;
    const restarted = await connect({ url: network.url }).get(id).restart();
    const { edges } = await server.engine.operations.executions({ restartOf: id });
    expect(edges.map(({ node }) => node.id)).toEqual([restarted.id]);
  });

  test.each<[string, (client: Client, id: string) => Promise<unknown>]>([
    ["a bulk command", (client) => client.retryAll({})],
    ["unpause", (client, id) => client.get(id).unpause()],
    ["undo", (client, id) => client.get(id).undo()],
  ])("%s is not sent again", async (_, send) => {
    const network = await unreliableNetwork(server.url);
    const { id } = await connect().count.start({ to: 1 });
    network.answersToLose = 2;
    await expect(send(connect({ url: network.url }), id)).rejects.toEqual(refusal("UNAVAILABLE"));
    expect(network.answersToLose).toBe(1);
  });

  test.each([
    ["before it runs is sent again with a new key", undefined, 2],
    ["while it runs is not sent again", ["start", "awaitEnd"], 1],
  ])("a mutation whose key is refused %s", async (_, path, requests) => {
    const errors = [{ message: "Expired", path, extensions: { code: "UNAUTHENTICATED" } }];
    const fetch = vi.fn(async () => Response.json({ errors }));
    const mutation = 'mutation { start(workflowId: "count") { awaitEnd { status } } }';
    await expect(connect({ fetch, key: () => KEY }).request(mutation)).rejects.toEqual(
      refusal("UNAUTHENTICATED"),
    );
    expect(fetch).toHaveBeenCalledTimes(requests);
  });
});

describe.each([
  ["server-sent events", false],
  ["a WebSocket", WebSocket],
] as const)("over %s", (_, webSocket) => {
  test("events, a watch and a result outlast broken connections, with no gap or repeat", async () => {
    const network = await unreliableNetwork(server.url);
    const changes: boolean[] = [];
    const onConnectionChange = (connected: boolean) => changes.push(connected);
    const run = await waitingReview(["a", "b", "c"], {
      url: network.url,
      webSocket,
      retryForMs: 0,
      onConnectionChange,
    });
    const local = server.engine.get(review, run.id);
    const [states, result] = [collect(run.watch()), run.result()];
    const events = [];

    for await (const event of run.events()) {
      events.push(event);
      if (event.type !== "WaitOpened") continue;
      network.isDown = true;
      network.cut();
      await local.signal("verdict", { ...verdict, waitId: event.waitId });
      setTimeout(() => Object.assign(network, { isDown: false }), 150);
    }

    expect(events).toEqual(await collect(local.events()));
    expect(await result).toEqual(["a by Kim", "b by Kim", "c by Kim"]);
    expect((await states).at(-1)).toEqual((await collect(local.watch()))[0]);
    expect([changes[0], changes.at(-1)]).toEqual([false, true]);
    expect(await collect(run.events({ after: events.at(-2)?.cursor }))).toEqual(events.slice(-1));
  });

  test("subscriptions and a result outlast a server that stops and starts again", async () => {
    const options = { workflows, logger: silent, ...(await anyDatabase.create()) };
    let own = await serve({ ...options, port: 0 });
    onTestFinished(() => own.close());
    const send = vi.fn(fetch);
    const client = connect({ url: `${own.url}/graphql`, key: undefined, webSocket, fetch: send });
    const run = await client.review.start(["a"]);
    const [events, states, result] = [collect(run.events()), collect(run.watch()), run.result()];
    await reaches(own.engine.get(review, run.id), "WAITING");

    await own.close();
    const signalled = run.signal("verdict", verdict);
    own = await serve({ ...options, port: Number(new URL(own.url).port) });

    expect((await signalled).outcome).toBe("ACCEPTED");
    expect(await result).toEqual(["a by Kim"]);
    expect(await events).toEqual(await collect(own.engine.get(review, run.id).events()));
    expect((await states).at(-1)?.status).toBe("SUCCESS");
    expect(send.mock.calls.length).toBeLessThan(60);
  });

  test("lists are watched", async () => {
    const client = connect({ webSocket });
    const [approvals, executions] = [
      client.review.watchApprovals(),
      client.watchExecutions({ workflowId: "echo" }),
    ];
    expect((await approvals.next()).value?.edges).toEqual([]);
    const run = await waitingReview(["a"]);
    expect((await approvals.next()).value?.edges).toMatchObject([{ node: { executionId: run.id } }]);

    // Only what starts after the subscription has reached the server is seen.
    const starting = setInterval(() => client.start("echo", { value: 1 }), 50);
    const { value } = await executions.next().finally(() => clearInterval(starting));
    expect(value?.workflowId).toBe("echo");
    await Promise.all([approvals.return(), executions.return()]);
  });

  test("the feed of executions catches up on what changed while it was cut off", async () => {
    const network = await unreliableNetwork(server.url);
    const executions = connect({ url: network.url, webSocket }).watchExecutions({
      workflowId: "echo",
      status: ["SUCCESS"],
    });
    const echo = async () => (await (await connect().start("echo", { value: 1 })).awaitEnd()).id;
    const starting = setInterval(echo, 50);
    await executions.next().finally(() => clearInterval(starting));
    network.isDown = true;
    network.cut();
    const missed = await echo();
    network.isDown = false;
    expect((await collect(executions, ({ id }) => id === missed)).at(-1)?.id).toBe(missed);
  });

  test("an abort ends a stream quietly, rejects a wait, and frees the connections", async () => {
    const network = await unreliableNetwork(server.url);
    const run = await waitingReview(["a"], { url: network.url, webSocket });
    const stop = new AbortController();
    const states = run.watch({ abortSignal: stop.signal });
    const result = run.result({ abortSignal: stop.signal });
    await states.next();

    const next = states.next();
    stop.abort(new Error("Enough"));
    await expect(result).rejects.toThrow("Enough");
    expect((await next).done).toBe(true);
    expect(await server.engine.get(review, run.id).status()).toBe("WAITING");
    await eventually(() => expect(network.connections()).toBe(0));
  });

  test("what does not exist is NOT_FOUND, and a wrong key is not tried for ever", async () => {
    const run = connect({ webSocket }).get("no-such-execution");
    for (const read of [
      run.summary,
      run.nodes,
      run.result,
      () => run.watch().next(),
      () => run.events().next(),
    ]) {
      await expect(read.call(run)).rejects.toEqual(refusal("NOT_FOUND", "no-such-execution"));
    }
    const key = vi.fn(() => "wrong");
    await expect(connect({ webSocket, key }).get("any").watch().next()).rejects.toEqual(
      refusal("UNAUTHENTICATED"),
    );
    expect(key).toHaveBeenCalledTimes(2);
  });

  test("a key function that throws fails its own call, and no other on the connection", async () => {
    const key = vi.fn(async () => KEY);
    const run = await waitingReview(["a"], { webSocket, key });
    const states = run.watch();
    await states.next();
    key.mockRejectedValueOnce(new Error("Signed out"));
    await expect(run.events().next()).rejects.toThrow("Signed out");
    await run.cancel();
    expect((await collect(states)).at(-1)?.status).toBe("CANCELLED");
  });

  test("a server that was never reached is reported", async () => {
    const network = await unreliableNetwork(server.url);
    network.isDown = true;
    const run = connect({ url: network.url, webSocket, retryForMs: 100 }).get("any");
    await expect(run.events().next()).rejects.toEqual(refusal("UNAVAILABLE", network.url));
    await expect(run.status()).rejects.toEqual(refusal("UNAVAILABLE", network.url));
  });

  test("a subscription goes on with a new token when its own expires", async () => {
    const { id: executionId } = await waitingReview(["a"]);
    const key = vi.fn(
      async () => (await connect().createAccessToken({ executionId, expiresInSeconds: 2 })).token,
    );
    const events = collect(connect({ webSocket, key }).get(executionId).events());
    await eventually(() => expect(key).toHaveBeenCalledTimes(2));
    await server.engine.get(review, executionId).signal("verdict", verdict);

    const visible = (await collect(server.engine.get(review, executionId).events())).filter(
      ({ type }) => type !== "MessageEmitted",
    );
    expect((await events).map(({ cursor }) => cursor)).toEqual(visible.map(({ cursor }) => cursor));
  });
});

test("where WebSockets do not get through, server-sent events take over", async () => {
  const network = await unreliableNetwork(server.url);
  network.refusesWebSockets = true;
  const run = await connect({ url: network.url, webSocket: WebSocket }).count.start({ to: 1 });
  expect((await collect(run.events())).at(-1)).toMatchObject({ type: "ExecutionEnded", status: "SUCCESS" });
});

describe("a workflow that changes", () => {
  const SHAPE = `query ($id: ID!) { execution(id: $id) {
    id version workflow { id } former: node(id: "price") { nodeId } present: node(id: "quote") { nodeId }
    none: node(id: "none") { nodeId }
  } }`;

  test("a watch follows a move, and a renamed node has both its ids before and after it", async () => {
    const { id, version, deploy } = await waitingIn(server, "moving");
    const run = connect().get(id);
    const shapeOn = (version: string, nodeId: string) => ({
      execution: {
        id,
        version,
        workflow: { id: `default/moving/${version}` },
        former: { nodeId },
        present: { nodeId },
        none: null,
      },
    });
    const states = run.watch();
    await states.next();
    await deploy("safe");
    expect(await connect().request(SHAPE, { id })).toEqual(shapeOn(version, "price"));

    expect((await run.upgrade()).id).toBe(id);
    const moved = (await collect(states, (state) => state.version !== version)).at(-1);
    const toVersion = (await connect().findWorkflow("moving"))?.version ?? "";
    expect(moved?.nodes.map(({ nodeId }) => nodeId)).toEqual(expect.arrayContaining(["quote", "ship"]));
    expect(await connect().request(SHAPE, { id })).toEqual(shapeOn(toVersion, "quote"));
    expect((await run.output("price")).edges).toMatchObject([{ node: { payload: 1 } }]);
    expect((await run.history({ types: ["ExecutionMoved"] })).edges).toMatchObject([
      {
        node: {
          fromVersion: version,
          toVersion,
          addedBehind: ["audit"],
          removedBehind: ["log"],
          byHand: true,
        },
      },
    ]);
    expect(
      await connect().request(`{ execution(id: "${id}") { commands { nodes { command by } } } }`),
    ).toEqual({
      execution: { commands: { nodes: [{ command: "upgrade", by: "admin-1" }] } },
    });
    await run.cancel();
  });

  test("a held execution is listed, counted and announced, and an upgrade runs it again from a node", async () => {
    const { id, deploy } = await waitingIn(server, "holding");
    const run = connect().get(id);
    const filter = { workflowId: "holding", held: true };
    const counts = () =>
      Promise.all([true, false].map((held) => connect().countExecutions({ ...filter, held })));
    expect(await counts()).toEqual([0, 1]);

    // A feed has no first result to show that it has begun, so the hold is repeated until it arrives.
    const announced: string[] = [];
    const feed = collect(connect().watchExecutions(filter), (each) =>
      announced.push(`${each.id} ${each.held}`),
    );
    await eventually(async () => {
      await deploy("first");
      await deploy("unsafe");
      await vi.waitFor(() => expect(announced).toEqual([`${id} true`]), 500);
    });
    await feed;
    await eventually(async () => expect(await counts()).toEqual([1, 0]));
    expect((await connect().workflow("holding").executions({ held: true })).edges).toMatchObject([
      { node: { id } },
    ]);

    await expect(run.upgrade({ from: "none" })).rejects.toEqual(refusal("NOT_FOUND", '"none"'));
    await run.upgrade({ from: "tax" });
    await run.signal("go");
    expect(await run.result()).toBe(2);
    await expect(run.upgrade()).rejects.toEqual(refusal("CANNOT_UPGRADE", "has ended"));
  });

  test("checkDeploy predicts a hold, and removal keeps the history but not the typed mutation", async () => {
    const { id, unsafe } = await waitingIn(server, "leaving", "shop");
    const current = await connect().listWorkflows({ namespace: "shop" });
    const outcomeOf = async (changes: object) =>
      (await connect().checkDeploy(current.map((workflow) => ({ ...workflow, ...changes })))).groups;
    expect(await outcomeOf({})).toMatchObject([{ outcome: "STAY", count: 1, executionId: id }]);
    expect(await outcomeOf({ definition: unsafe.definition })).toMatchObject([
      { outcome: "HOLD", reason: expect.stringContaining('"tax"') },
    ]);
    await expect(outcomeOf({ definition: 1 })).rejects.toEqual(refusal("BAD_INPUT"));

    const mutations = async () =>
      JSON.stringify(await connect().request('{ __type(name: "Mutation") { fields { name } } }'));
    expect(await mutations()).toContain("startShopLeaving");
    await expect(connect().removeWorkflow("shop/leaving")).rejects.toEqual(refusal("HAS_UNFINISHED", id));
    expect(await connect().removeWorkflow("leaving", { namespace: "shop", cancel: true })).toEqual({
      id: "leaving",
      namespace: "shop",
      cancelled: 1,
    });
    expect(await mutations()).not.toContain("startShopLeaving");
    expect(await connect().findWorkflow("shop/leaving")).toBeNull();
    expect(await connect().request(SHAPE, { id })).toMatchObject({
      execution: { workflow: { id: expect.stringMatching(/^shop\/leaving\//) }, former: { nodeId: "price" } },
    });
  });
});
