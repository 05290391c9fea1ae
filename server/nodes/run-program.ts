import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import pidtree from "pidtree";

const MAX_STREAM_BYTES = 10 * 2 ** 20;

export interface Command {
  readonly path: string;
  readonly args: readonly string[];
  readonly cwd: string | undefined;
  readonly env: NodeJS.ProcessEnv;
  readonly stdin: string;
}

export interface CommandOutcome {
  /** -1 if a signal ended it. */
  readonly exitCode: number;
  readonly durationMillis: number;
  readonly stdout: Output;
  readonly stderr: Output;
}

export interface Output {
  readonly bytes: Buffer;
  readonly isTruncated: boolean;
}

/** Resolves once the program has ended and its output is closed. `signal` ends it, with all that it started. */
export async function runProgram(
  { path, args, cwd, env, stdin }: Command,
  signal: AbortSignal,
): Promise<CommandOutcome> {
  const started = performance.now();
  // In a process group of its own, so that the group can be ended as one.
  const child = spawn(path, args, { cwd, env, detached: process.platform !== "win32", windowsHide: true });
  await once(child, "spawn");
  const [stdout, stderr] = [capture(child.stdout), capture(child.stderr)];
  // A program need not read its input.
  child.stdin.on("error", () => {}).end(stdin);

  const end = (): void => void endTree(child);
  if (signal.aborted) end();
  signal.addEventListener("abort", end);
  const [code] = await once(child, "close").finally(() => signal.removeEventListener("abort", end));
  return {
    exitCode: code ?? -1,
    durationMillis: Math.round(performance.now() - started),
    stdout: stdout(),
    stderr: stderr(),
  };
}

/** Reads on past the limit, or the program would block on a full pipe. */
function capture(stream: Readable): () => Output {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on("data", (chunk: Buffer) => {
    if (size < MAX_STREAM_BYTES) chunks.push(chunk);
    size += chunk.length;
  });
  return () => ({
    bytes: Buffer.concat(chunks, Math.min(size, MAX_STREAM_BYTES)),
    isTruncated: size > MAX_STREAM_BYTES,
  });
}

/** The group has the descendants whose parent is gone; the tree has those that made a group of their own. */
async function endTree(child: ChildProcess): Promise<void> {
  const pid = child.pid as number;
  // Once it has exited, its id may come to mean another process.
  const isAlive = child.exitCode === null && child.signalCode === null;
  const descendants = isAlive ? await pidtree(pid).catch(() => []) : [];
  for (const target of [-pid, ...descendants]) {
    try {
      process.kill(target, "SIGKILL");
    } catch {
      // It has ended already.
    }
  }
  child.kill("SIGKILL");
  // One that has escaped both must not keep the attempt open through the pipes.
  child.stdout?.destroy();
  child.stderr?.destroy();
}
