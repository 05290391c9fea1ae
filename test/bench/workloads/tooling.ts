// The commands, as a user's project runs them.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { largeWorkflows } from "../../builder/large-workflows.js";
import { freePort } from "../../support/postgres-cluster.js";
import type { Location } from "../contender.js";
import { range, repeat, timed } from "../measuring.js";
import { poster } from "./network.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const CLI = path.join(ROOT, "dist/server/cli/main.js");

export const millrace = (cwd: string, ...args: string[]) =>
  execFileSync(process.execPath, [CLI, ...args], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 2 ** 30,
  });

/** A folder that has the package installed, and goes when this process does. */
export function projectWith(files: Record<string, string>) {
  const folder = mkdtempSync(path.join(tmpdir(), "millrace-bench-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  mkdirSync(path.join(folder, "node_modules"));
  symlinkSync(ROOT, path.join(folder, "node_modules/millrace"), "junction");
  symlinkSync(path.join(ROOT, "node_modules/zod"), path.join(folder, "node_modules/zod"), "junction");
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    noEmit: true,
    skipLibCheck: true,
    types: [],
  };
  const all = {
    "package.json": '{ "type": "module" }',
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    ...files,
  };
  for (const [name, text] of Object.entries(all)) writeFileSync(path.join(folder, name), text);
  return folder;
}

/** So many files, each the order example under another id. */
export function orderFiles(count: number) {
  const source = readFileSync(path.join(ROOT, "examples/workflows/order.ts"), "utf8");
  assert(source.includes('id: "order"'));
  return Object.fromEntries(
    range(count).map((n) => [`order-${n}.ts`, source.replace('id: "order"', `id: "order-${n}"`)]),
  );
}

export async function firstAnswer({ databaseUrl, dataDir = "" }: Location) {
  const port = await freePort();
  const database = databaseUrl ? ["--database-url", databaseUrl] : ["--data-dir", dataDir];
  const post = poster(`http://127.0.0.1:${port}`);
  const session = async (work: () => Promise<unknown>) => {
    const args = [CLI, "serve", "examples/workflows", "--port", String(port), ...database];
    const server = spawn(process.execPath, args, { cwd: ROOT, stdio: "ignore" });
    const answers = () =>
      post("{ executions(first: 1) { nodes { id } } }", {}).then(
        () => true,
        () => false,
      );
    const milliseconds = await timed(async () => {
      while (!(await answers())) assert.equal(await sleep(10, server.exitCode), null);
    });
    await work();
    server.kill();
    await once(server, "exit");
    return milliseconds / 1000;
  };
  const order = 'mutation { start(workflowId: "order", input: { sku: "A1", quantity: 20 }) { id } }';
  await session(() => repeat(1000, 32, () => post(order, {})));
  return session(async () =>
    assert.equal((await post("{ executions { totalCount } }", {})).executions.totalCount, 1000),
  );
}

export async function codegen() {
  const folder = projectWith(orderFiles(50));
  const milliseconds = await timed(async () => millrace(folder, "codegen", ".", "--out", "client.gen.ts"));
  assert(readFileSync(path.join(folder, "client.gen.ts"), "utf8").includes("order-49"));
  return milliseconds / 1000;
}

export async function typeCheck() {
  const times: number[] = [];
  for (const source of Object.values(largeWorkflows)) {
    const cwd = projectWith({ "large.ts": source });
    times.push(await timed(async () => execFileSync(path.join(ROOT, "node_modules/.bin/tsc"), { cwd })));
  }
  return Math.max(...times) / 1000;
}
