import { type ChildProcess, fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Setting } from "./setting.js";

const PROCESS = fileURLToPath(new URL("../../.bench/bench/probe-process.js", import.meta.url));

/** The function `name` of a module in ./workloads. */
export interface Probe {
  module: string;
  name: string;
  parameters: object;
}

/** Runs it in a process of its own, so that no measurement inherits another's heap or compiled code. */
export function spawnProbe<Result>(probe: Probe): { child: ChildProcess; result: Promise<Result> } {
  const profiling = process.env.BENCH_PROFILE
    ? ["--cpu-prof", `--cpu-prof-dir=${process.env.BENCH_PROFILE}`]
    : [];
  const child = fork(PROCESS, [JSON.stringify(probe)], {
    execArgv: ["--expose-gc", "--no-deprecation", ...profiling],
  });
  const result = new Promise<Result>((resolve, reject) => {
    child.once("message", (message) => resolve(message as Result));
    child.once("exit", (code) => reject(new Error(`${probe.module}.${probe.name} exited with ${code}.`)));
  });
  return { child, result };
}

/** A probe stays until it is told to go, so that it can be a server, or be killed at work. */
export async function stopProbe(child: ChildProcess, how: "quit" | "kill" = "quit") {
  const exited = new Promise((resolve) => child.once("exit", resolve));
  if (how === "kill") child.kill("SIGKILL");
  else child.disconnect();
  await exited;
}

export async function runProbe<Result = number>(probe: Probe) {
  const { child, result } = spawnProbe<Result>(probe);
  const value = await result;
  await stopProbe(child);
  return value;
}

/** Runs a probe on an empty database. */
export const onEmpty = <Result = number>(setting: Setting, module: string, name: string, parameters = {}) =>
  setting.withDatabase(({ databaseUrl }) =>
    runProbe<Result>({ module, name, parameters: { databaseUrl, ...parameters } }),
  );
