import { resolve } from "node:path";
import which from "which";
import { compilePlaceholders, compileRequiredPlaceholders } from "../../sdk/expression/index.js";
import { asText } from "../../sdk/expression/values.js";
import type { Json, JsonObject } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { NonRetryableError } from "../../sdk/format/non-retryable-error.js";
import { payloadOf, textOf } from "../payloads/payload.js";
import type { NodeHandler, NodeSetup, Outcome, Task } from "./behaviour.js";
import { NodeError } from "./failure.js";
import { send } from "./handler.js";
import { type RawMessage, withMetadata } from "./message.js";
import { decodeText, errorWithOutput, outcomePort, withTimeLimit } from "./outside-call.js";
import { CallScope } from "./placeholder-scope.js";
import { type Command, type CommandOutcome, type Output, runProgram } from "./run-program.js";
import { compileLimit } from "./shared-limit.js";

type Options = NodeOptions<"PROCESS_EXECUTOR">;

/** All that a program inherits. Any other variable of the server's may be a secret. */
const INHERITED = ["PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "TEMP", "SystemRoot"];
const KEPT_STDERR_LENGTH = 2_000;

export function processExecutor(options: Options, setup: NodeSetup): NodeHandler {
  const { allowCommands, maxMessageBytes } = setup;
  const { timeout, failureMode, routeByExitCode, concurrency } = options;
  const programOf = compileProgram(options, allowCommands);
  const described = `The program "${options.command[0]}"`;

  async function run(program: Command, signal: AbortSignal): Promise<CommandOutcome & { timedOut: boolean }> {
    try {
      return { ...(await runProgram(program, signal)), timedOut: signal.aborted };
    } catch (error) {
      // The error's own message may quote an argument, which may be a secret.
      const { code } = error as NodeJS.ErrnoException;
      const reason = code === "ENOENT" && program.cwd ? "its workingDir does not exist" : code;
      const retryable = !(error instanceof TypeError);
      const failure = new NodeError("ProcessError", `${described} could not be started: ${reason}`, {
        retryable,
      });
      throw Object.assign(failure, { code });
    }
  }

  async function handle(message: RawMessage, task: Task): Promise<Outcome> {
    const scope = new CallScope(message, task);
    const program = await programOf(scope);
    const ran = await withTimeLimit(timeout, task, (signal) => run(program, signal));
    const { exitCode, timedOut, durationMillis } = ran;
    const [stdout, stderr] = [
      decodeOutput(ran.stdout, timedOut, scope),
      decodeOutput(ran.stderr, timedOut, scope),
    ];
    const success = exitCode === 0 && !timedOut;
    if (!success && failureMode === "ERROR") {
      if (timedOut) throw new NodeError("TimeoutError", `${described} took longer than ${timeout} s`);
      const output = stderr.text.trim().slice(-KEPT_STDERR_LENGTH);
      throw errorWithOutput("ProcessError", `${described} exited with code ${exitCode}`, "stderr", output);
    }
    const outcome = {
      exitCode,
      success,
      timedOut,
      durationMillis,
      outputTruncated: ran.stdout.isTruncated || ran.stderr.isTruncated,
      stdout: stdout.text,
      stdoutEncoding: stdout.encoding,
      stderr: stderr.text,
      stderrEncoding: stderr.encoding,
    };
    const emitted = {
      envelope: message.envelope,
      payload: payloadOf(outcome, message.payload, maxMessageBytes),
    };
    if (options.undo) task.keepResult(emitted.payload);
    return send(withMetadata(emitted, { exitCode }), outcomePort(routeByExitCode, success));
  }

  return { kind: "handler", effects: true, concurrency, limit: compileLimit(options.limit, setup), handle };
}

/** Without secrets, and as base64 if it is not UTF-8. */
function decodeOutput(
  { bytes, isTruncated }: Output,
  wasKilled: boolean,
  scope: CallScope,
): { text: string; encoding?: "base64" } {
  const text = decodeText(bytes, { isCut: isTruncated || wasKilled, ignoreBOM: true });
  if (text !== undefined) return { text: scope.redactText(text) };
  return { text: scope.redactBytes(bytes).toString("base64"), encoding: "base64" };
}

function compileProgram(
  options: Options,
  allowed: readonly string[],
): (scope: CallScope) => Promise<Command> {
  const fillCommand = compileRequiredPlaceholders(options.command);
  const fillFolder = compileRequiredPlaceholders(options.workingDir ?? "");
  const fillEnv = compilePlaceholders(options.env ?? {});
  return async (scope) => {
    const [name = "", ...args] = (fillCommand(scope) as readonly Json[]).map(asText);
    // As written, since a placeholder would show a part of the payload.
    const [shown] = options.command;
    if (!allowed.includes(name)) {
      throw new NonRetryableError(`The program "${shown}" is not allowed. List it with --allow-command.`);
    }
    // Found from the server's own PATH and folder, so that `env` and `workingDir` cannot swap in another program.
    const path = await which(name, { nothrow: true });
    if (path === null) throw new NonRetryableError(`The program "${shown}" was not found on this server`);
    const inherited = INHERITED.map((variable) => [variable, process.env[variable]]);
    const own = Object.entries(fillEnv(scope) as JsonObject).map(([variable, value]) => [
      variable,
      asText(value),
    ]);
    return {
      path: resolve(path),
      args,
      cwd: asText(fillFolder(scope)) || undefined,
      env: Object.fromEntries([...inherited, ...own]),
      stdin: options.inputMode === "STDIN" ? inputOf(scope) : "",
    };
  };
}

/** Text goes as it is, and any other payload as JSON. */
function inputOf({ message: view }: CallScope): string {
  const payload = textOf(view.message.payload);
  return payload.startsWith('"') ? asText(view.payload) : payload;
}
