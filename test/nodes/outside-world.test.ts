import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { embedded } from "../support/databases.js";
import { Bench, startGraph } from "./support/bench.js";
import { type Config, line } from "./support/graph.js";

const SECRET = 's3"cret/';
const bench = new Bench();
const logs: unknown[] = [];
const folder = realpathSync(mkdtempSync(join(tmpdir(), "millrace-nodes-")));

const answer: RequestListener = async (request, response) => {
  const { pathname, searchParams } = new URL(`http://test${request.url}`);
  const body = await text(request);
  if (pathname === "/hang") return;
  if (pathname === "/reset") return request.socket.destroy();
  if (pathname === "/loop") return response.writeHead(302, { location: "/loop" }).end();
  response.statusCode = Number(searchParams.get("status") ?? 200);
  if (searchParams.has("to")) response.setHeader("location", `${searchParams.get("to")}`);
  if (pathname === "/text") return response.end("123");
  if (pathname === "/huge") return response.end("x".repeat(13 * 2 ** 20));
  response.setHeader("content-type", "application/json");
  const { method, url, headers } = request;
  response.end(JSON.stringify({ method, url, headers, body, keyLength: headers["x-key"]?.length }));
};
const servers = [createServer(answer), createServer(answer)];
const origin = (place = 0) => `http://127.0.0.1:${(servers[place]?.address() as AddressInfo | null)?.port}`;

beforeAll(async () => {
  vi.stubEnv("MILLRACE_SECRET_KEY", SECRET);
  await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const log = (...entry: unknown[]) => void logs.push(entry);
  const logger = { debug: log, info: log, warn: log, error: log };
  await bench.open({
    ...(await embedded.create()),
    allowCommands: [process.execPath, "cat", "no-such-program"],
    maxMessageBytes: 12 * 2 ** 20,
    logger,
  });
});

afterAll(async () => {
  await bench.engine.close();
  for (const server of servers) server.close().closeAllConnections();
  rmSync(folder, { recursive: true });
  vi.unstubAllEnvs();
});

async function expectNoSecretIn(run: Awaited<ReturnType<Bench["run"]>>) {
  const recorded = JSON.stringify([await run.summary(), await run.history(), logs]);
  expect(recorded).toContain("[secret]");
  expect(recorded).not.toContain("s3");
}

describe("HTTP_REQUEST", () => {
  const request = (path: string, config: Config = {}) =>
    line({ node: ["HTTP_REQUEST", { url: origin() + path, ...config }] });
  const replyTo = async (...[shape, input]: Parameters<Bench["run"]>) =>
    (await bench.results(shape, input))[0] as Config;

  test("it emits the response, with a JSON body parsed, and the status as metadata", async () => {
    const [message] = await (await bench.run(request("/?status=201"))).sent("out");
    const payload = {
      status: 201,
      success: true,
      headers: { "content-type": "application/json" },
      body: { method: "GET" },
    };
    expect(message).toMatchObject({ payload, metadata: { status: 201 } });
    expect((await replyTo(request("/text"))).body).toBe("123");
  });

  test("an object goes as JSON and text as it is, with placeholders filled", async () => {
    const config = { method: "POST", headers: { "X-N": "${payload.n}" }, body: { n: "${payload.n}" } };
    expect((await replyTo(request("/", config), { n: 1 })).body).toMatchObject({
      method: "POST",
      headers: { "x-n": "1", "content-type": "application/json" },
      body: '{"n":1}',
    });
    expect(
      (await replyTo(request("/", { method: "PUT", body: "n=${payload.n}" }), { n: "é" })).body.body,
    ).toBe("n=é");
  });

  test("each attempt sends the same Idempotency-Key", async () => {
    const run = await bench.run(
      request("/?status=503", { engine: { retry: { maxAttempts: 2, backoffMs: 0 } } }),
    );
    const keys = JSON.stringify(await run.eventsOf("AttemptFailed")).match(
      /idempotency-key[\\":]+[\w-]{10,}/g,
    );
    expect(keys?.length).toBeGreaterThanOrEqual(2);
    expect(new Set(keys).size).toBe(1);
  });

  test("message text stays text in a URL or a header", async () => {
    const { body } = await replyTo(request("/a/${payload}?q=${payload}"), "../é?x=1#&");
    expect(body.url).toBe("/a/..%2F%C3%A9%3Fx%3D1%23%26?q=..%2F%C3%A9%3Fx%3D1%23%26");
    expect(await bench.failure(request("/a/${payload}/b"), "..")).toMatch("cannot stand in the path");
    expect(await bench.failure(request("/", { headers: { a: "${payload}" } }), "x\r\nb: y")).toMatch(
      "cannot be sent",
    );
  });

  test("a placeholder at the start gives the URL's base, which must be http or https", async () => {
    expect((await replyTo(request("", { url: "${payload}/b" }), `${origin()}/a`)).body.url).toBe("/a/b");
    expect(await bench.failure(request("", { url: "${payload}" }), "not a URL")).toMatch(
      "not an http or https URL",
    );
  });

  test.each([
    ["/?status=404", /^HttpStatusError: GET .* answered 404/, 404],
    ["/reset", /^HttpTransportError/, 0],
    ["/loop", /more than 10 redirects/, 0],
    ["/hang", /^TimeoutError: .* longer than 0.3 s/, 0],
  ])("%s fails under ERROR, and is emitted under CONTINUE", async (path, failure, status) => {
    const timeout = path === "/hang" ? 0.3 : 30;
    expect(await bench.failure(request(path, { timeout }))).toMatch(failure);
    expect(await replyTo(request(path, { timeout, failureMode: "CONTINUE" }))).toMatchObject({
      status,
      success: false,
    });
  });

  test("routeByStatus uses the ports success and failure", async () => {
    const shape = request("/?status=${payload}", {
      failureMode: "CONTINUE",
      routeByStatus: true,
      timeout: 3e7,
    });
    expect([(await bench.routes(shape, 204))[0]?.[0], (await bench.routes(shape, 500))[0]?.[0]]).toEqual([
      "success",
      "failure",
    ]);
  });

  test("a response past the size limit fails", async () => {
    expect(await bench.failure(request("/huge"))).toMatch("larger than the limit");
  });

  test("redirects are followed, but no secret goes to another origin", async () => {
    const config = {
      method: "POST",
      body: "b",
      headers: { "x-key": "decrypted:key", authorization: "a", plain: "p" },
    };
    const near = await replyTo(request("/?status=307&to=/next", config));
    expect(near.body).toMatchObject({ method: "POST", url: "/next", body: "b", keyLength: SECRET.length });
    const far = await replyTo(request(`/?status=303&to=${origin(1)}/`, config));
    expect(far.body).toMatchObject({ method: "GET", body: "", headers: { plain: "p" } });
    expect(
      Object.keys(far.body.headers).filter((name) => /x-key|authorization|content-type/.test(name)),
    ).toEqual([]);
    const inBody = request(`/?status=307&to=${origin(1)}/`, {
      method: "POST",
      body: { key: "decrypted:key" },
    });
    expect(await bench.failure(inBody)).toMatch("another origin");
  });

  test.each([200, 500])("a secret that comes back in a %i response is recorded nowhere", async (status) => {
    const config = { method: "POST", headers: { "x-key": "decrypted:key" }, body: { key: "decrypted:key" } };
    await expectNoSecretIn(await bench.run(request(`/?status=${status}`, config)));
  });

  test("a missing secret fails the message", async () => {
    expect(await bench.failure(request("/", { headers: { a: "decrypted:other" } }))).toMatch(
      "MILLRACE_SECRET_OTHER",
    );
  });
});

describe("PROCESS_EXECUTOR", () => {
  const execute = (command: string[], config: Config = {}) =>
    line({ node: ["PROCESS_EXECUTOR", { command, ...config }] });
  const script = (code: string, config: Config = {}, ...args: string[]) =>
    execute([process.execPath, "-e", code, ...args], config);
  const outcomeOf = async (...[shape, input]: Parameters<Bench["run"]>) =>
    (await bench.results(shape, input))[0] as Config;

  test("it emits the outcome, and no shell reads the arguments", async () => {
    const shape = script("console.log(process.argv[1]); console.error('é')", {}, "${payload}");
    const [message] = await (await bench.run(shape, "$(echo a); * `b`")).sent("out");
    expect(message?.metadata).toEqual({ exitCode: 0 });
    expect(message?.payload).toEqual({
      exitCode: 0,
      success: true,
      timedOut: false,
      durationMillis: expect.any(Number),
      outputTruncated: false,
      stdout: "$(echo a); * `b`\n",
      stderr: "é\n",
    });
  });

  test("STDIN gives it the payload: text as it is, and anything else as JSON", async () => {
    expect((await outcomeOf(execute(["cat"], { inputMode: "STDIN" }), "a\nb")).stdout).toBe("a\nb");
    expect((await outcomeOf(execute(["cat"], { inputMode: "STDIN" }), { a: 1 })).stdout).toBe('{"a":1}');
    expect((await outcomeOf(execute(["cat"]), { a: 1 })).stdout).toBe("");
  });

  test("it runs in workingDir with env, and inherits none of the server's secrets", async () => {
    const code = "console.log(JSON.stringify([process.cwd(), process.env]))";
    const { stdout } = await outcomeOf(script(code, { workingDir: folder, env: { N: "${payload}" } }), 1);
    expect(JSON.parse(stdout)).toMatchObject([folder, { N: "1", PATH: process.env.PATH }]);
    expect(stdout).not.toMatch(/MILLRACE|VITEST/);
  });

  test("only a listed program runs, found where the server finds it", async () => {
    expect(await bench.failure(execute(["${payload}"], { failureMode: "CONTINUE" }), "true")).toMatch(
      "--allow-command",
    );
    expect(await bench.failure(execute(["no-such-program"]))).toMatch("was not found");
    writeFileSync(join(folder, "cat"), "#!/bin/sh\necho impostor", { mode: 0o755 });
    expect((await outcomeOf(execute(["cat"], { env: { PATH: folder } }))).stdout).toBe("");
    expect(await bench.failure(execute(["cat"], { workingDir: join(folder, "none") }))).toMatch(
      "workingDir does not exist",
    );
  });

  test("a non-zero exit fails under ERROR, and can be routed under CONTINUE", async () => {
    const code = "console.error('broken'); process.exit(3)";
    expect(await bench.failure(script(code))).toMatch("exited with code 3: broken");
    expect(
      await bench.routes(script(code, { failureMode: "CONTINUE", routeByExitCode: true })),
    ).toMatchObject([["failure", { exitCode: 3, success: false }]]);
  });

  test("each stream is cut at 10 MiB", async () => {
    const { stdout, outputTruncated } = await outcomeOf(
      script("process.stdout.write('x'.repeat(11 * 2 ** 20))"),
    );
    expect([stdout.length, outputTruncated]).toEqual([10 * 2 ** 20, true]);
  });

  test.each([0, 1])("a secret that it prints before exiting with %i is recorded nowhere", async (code) => {
    const shape = script(`console.error(process.env.KEY); process.exit(${code})`, {
      env: { KEY: "decrypted:key" },
    });
    await expectNoSecretIn(await bench.run(shape));
  });

  test.each(["time-out", "cancel"])("a %s ends the whole process tree", async (ending) => {
    const file = join(folder, ending);
    const code = `
      const start = (detached) => require("child_process").spawn("sleep", ["60"], { detached, stdio: "inherit" }).pid;
      require("fs").writeFileSync(process.argv[1], JSON.stringify([process.pid, start(false), start(true)]));`;
    const config = { failureMode: "CONTINUE", timeout: ending === "cancel" ? 60 : 2 };
    const run = await startGraph(bench.engine, script(code, config, file));
    const pids: number[] = await vi.waitFor(() => JSON.parse(readFileSync(file, "utf8")), 10_000);
    if (ending === "cancel") await run.cancel();
    else expect(await run.results()).toMatchObject([{ timedOut: true, success: false, exitCode: -1 }]);
    // A process that has ended but is not yet reaped shows as Z.
    const living = () =>
      spawnSync("ps", ["-o", "stat=", "-p", pids.join()], { encoding: "utf8" }).stdout.match(/^\s*[^Z\s]/gm);
    await vi.waitFor(() => expect(living()).toBeNull(), 10_000);
  });
});

test("CONSOLE_TERMINAL logs each payload", async () => {
  const { id } = await bench.run(
    { nodes: { in: ["API_TRIGGER"], log: ["CONSOLE_TERMINAL"] }, paths: ["in > log"] },
    { a: 1 },
  );
  expect(logs).toContainEqual([
    expect.objectContaining({ executionId: id, nodeId: "log", payload: '{"a":1}' }),
    "Result",
  ]);
});
