import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { inject } from "vitest";
import { NODE_FLAGS } from "./node-flags.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** The command that runs a file of those that `transpile-source.ts` names, as it is now, with no need of a build. */
export const transpiled = (file: string) => [
  process.execPath,
  ...NODE_FLAGS,
  "--conditions=millrace-source",
  join(inject("transpiledSource"), file),
];

export const MILLRACE = transpiled("server/cli/main.js");

export const TSC = [process.execPath, join(ROOT, "node_modules/typescript/bin/tsc")];

export interface CliOptions {
  /** The checkout unless given. */
  cwd?: string;
  env?: Record<string, string>;
  /** The program and its first arguments: `MILLRACE` unless given. */
  command?: string[];
}

export interface CliOutcome {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface CliProcess {
  child: ChildProcessWithoutNullStreams;
  /** What it has written so far. */
  output: { stdout: string; stderr: string };
  exited: Promise<CliOutcome>;
  /** Waits for a match in what it writes after the previous match, and fails if it exits first. */
  waitFor(pattern: RegExp): Promise<RegExpExecArray>;
  stop(signal?: NodeJS.Signals): Promise<CliOutcome>;
}

const running = new Set<CliProcess>();
const folders: string[] = [];

/** Kills the processes and removes the folders of a test file that has ended. */
export async function cleanUp() {
  await Promise.all([...running].map((cli) => cli.stop("SIGKILL")));
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
}

/** Starts the command. Whatever still runs at the end of the test file is killed. */
export function spawnCli(args: string[], { cwd = ROOT, env, command = MILLRACE }: CliOptions = {}) {
  const [program = "", ...first] = command;
  // The developer's own settings must not point a test at a real database or server.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(MILLRACE_|DATABASE_URL$|FORCE_COLOR$|NODE_ENV$)/.test(name),
  );
  const child = spawn(program, [...first, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
  });
  const output = { stdout: "", stderr: "" };
  let unread = "";
  let onOutput = () => {};
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
      unread += text;
      onOutput();
    });
  }
  // A command may exit before it has read its input.
  child.stdin.on("error", () => {});
  const exited = new Promise<CliOutcome>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...output }));
  }).finally(() => running.delete(cli));

  const cli: CliProcess = {
    child,
    output,
    exited,
    waitFor: (pattern) =>
      new Promise((resolve, reject) => {
        onOutput = () => {
          const match = pattern.exec(unread);
          if (!match) return;
          unread = unread.slice(match.index + match[0].length);
          onOutput = () => {};
          resolve(match);
        };
        onOutput();
        exited.then(({ code }) => reject(new Error(`Exit ${code} before ${pattern}:\n${unread}`)), reject);
      }),
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
  running.add(cli);
  return cli;
}

/** Runs the command to its end. */
export function runCli(args: string[], options: CliOptions & { stdin?: string | Uint8Array } = {}) {
  const cli = spawnCli(args, options);
  cli.child.stdin.end(options.stdin);
  return cli.exited;
}

export type ServerProcess = Awaited<ReturnType<typeof startServer>>;

/** Runs `millrace serve` (or `dev`) on a free port, unless `args` names one, and waits until it is ready. */
export async function startServer(args: string[], options: CliOptions & { dev?: boolean } = {}) {
  const cli = spawnCli([options.dev ? "dev" : "serve", "--port", "0", ...args], options);
  const [line] = await cli.waitFor(/^\{.*"msg":"Millrace is ready"\}$/m);
  const ready: { url: string; awaitingResume: number; workflows: string[]; request: string } =
    JSON.parse(line);
  return { ...cli, ...ready };
}

/** The flags for what `database.create()` gave. */
export function databaseFlags({ databaseUrl, dataDir }: { databaseUrl?: string; dataDir?: string }) {
  return databaseUrl ? ["--database-url", databaseUrl] : ["--data-dir", dataDir ?? ":memory:"];
}

/** A folder outside the checkout, removed at the end of the test file. */
export function createFolder(files: Record<string, string | Uint8Array> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "millrace-")));
  folders.push(folder);
  writeFiles(folder, files);
  return folder;
}

/** A user's project, ESM unless its `package.json` is given, in which `millrace` is this checkout. */
export function createProject(files: Record<string, string | Uint8Array> = {}) {
  const folder = createFolder({
    "package.json": '{ "type": "module" }',
    "tsconfig.json": '{ "compilerOptions": { "strict": true, "customConditions": ["millrace-source"] } }',
    ...files,
  });
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(ROOT, join(folder, "node_modules/millrace"), "junction");
  symlinkSync(join(ROOT, "node_modules/zod"), join(folder, "node_modules/zod"), "junction");
  return folder;
}

export function writeFiles(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}
