import { Console } from "node:console";
import { styleText } from "node:util";

/** Writes a command's result to standard output. Resolves once it has been flushed. */
export function print(text: string): Promise<void> {
  return write(process.stdout, `${text}\n`);
}

/** `JSON.stringify` leaves DEL and the C1 control characters as they are, and a terminal would obey those. */
function toJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(
    /[\x7f-\x9f]/g,
    (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
  );
}

export function printJson(value: unknown): Promise<void> {
  return print(toJson(value));
}

/** Prints a list of any length without keeping it in memory. */
export async function printJsonArray(items: AsyncIterable<unknown> | Iterable<unknown>): Promise<void> {
  let opening = "[";
  for await (const item of items) {
    await write(process.stdout, opening + toJson([item]).slice(1, -2));
    opening = ",";
  }
  await print(opening === "[" ? "[]" : "\n]");
}

/** Writes a progress or status message to standard error. */
export function note(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Makes text from a workflow, a payload or a server safe to show: a terminal would obey control characters. */
export function visible(text: string): string {
  return text.replace(
    /[^\P{Cc}\n]/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

export function oneLine(text: string): string {
  return visible(text.replace(/\s*[\r\n]\s*/g, " "));
}

export type Style = Parameters<typeof styleText>[0];

/** Colours text if the stream that it is meant for is a terminal that wants colour. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream): string {
  return styleText(style, text, { stream });
}

let onOutputLost: () => void = () => process.exit();

/** Replaces the default, which is to exit at once, for a command that has executions to hand back. */
export function whenOutputIsLost(stop: () => void): void {
  onOutputLost = stop;
}

/** Sends what workflows log to standard error, so that a command's output can be piped. */
export function reserveStandardOutput(): void {
  Object.assign(console, new Console(process.stderr));
  // After its terminal has closed, every write fails. There is nowhere to report that.
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // EPIPE means that a reader such as `head` has closed the pipe.
    if (error.code !== "EPIPE") {
      note(`error: The output cannot be written: ${error.message}`);
      process.exitCode = 1;
    }
    onOutputLost();
  });
}

export async function exit(): Promise<never> {
  await write(process.stderr, "");
  process.exit();
}

function write(stream: NodeJS.WriteStream, text: string): Promise<void> {
  return new Promise((resolve) => {
    stream.write(text, () => resolve());
  });
}
