import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../server/cli/main.ts", import.meta.url));
const WORKFLOW = fileURLToPath(new URL("workflow.ts", import.meta.url));

export interface ServerProcess {
  readonly url: string;
  readonly awaitingResume: number;
  stop(signal: NodeJS.Signals): Promise<void>;
}

/** Runs `millrace serve` on the embedded database in `dataDir`, and waits until it is ready. */
export async function startServer(dataDir: string): Promise<ServerProcess> {
  const flags = ["--port", "0", "--data-dir", dataDir, "--log-format", "json"];
  // Settings from the environment could point the demo at a real database.
  const env = Object.entries(process.env).filter(([name]) => !/^(MILLRACE_|DATABASE_URL$)/.test(name));
  const child = spawn(process.execPath, [...process.execArgv, CLI, "serve", WORKFLOW, ...flags], {
    env: Object.fromEntries(env),
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const stop = async (signal: NodeJS.Signals): Promise<void> => {
    child.kill(signal);
    await exited;
  };
  const log: string[] = [];
  for await (const line of createInterface(child.stderr)) {
    log.push(line);
    if (!line.includes("Millrace is ready")) continue;
    child.stderr.resume();
    const { url, awaitingResume } = JSON.parse(line);
    return { url: `${url}/graphql`, awaitingResume, stop };
  }
  throw new Error(`The server did not start:\n${log.join("\n")}`);
}
