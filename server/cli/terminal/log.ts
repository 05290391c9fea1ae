import { type Logger, pino } from "pino";
import { note, oneLine, paint, type Style, visible } from "./output.js";

export interface LogFlags {
  readonly logLevel: string;
  readonly logFormat?: "json" | "text";
}

const COLOURS: Readonly<Record<string, Style>> = {
  info: "green",
  warn: "yellow",
  error: "red",
  fatal: "red",
};

export function logsText({ logFormat }: LogFlags): boolean {
  return logFormat ? logFormat === "text" : process.stderr.isTTY;
}

/** Logs to standard error: a JSON object a line, or readable text on a terminal. */
export function createLogger(flags: LogFlags): Logger {
  return pino(
    {
      level: flags.logLevel,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    logsText(flags) ? { write: (line) => note(readable(line)) } : process.stderr,
  );
}

function readable(line: string): string {
  const { time, level, msg = "", pid: _pid, hostname: _hostname, ...fields } = JSON.parse(line);
  const dim = (text: string): string => paint("dim", text, process.stderr);
  const stacks: string[] = [];
  const pairs = Object.entries(fields).flatMap(([name, value]) => {
    const { stack } = Object(value);
    if (typeof stack !== "string") return dim(oneLine(`${name}=${JSON.stringify(value)}`));
    stacks.push(visible(stack).replace(/^/gm, "  "));
    return [];
  });
  const heading = [
    dim(new Date(time).toTimeString().slice(0, 8)),
    paint(COLOURS[level] ?? "dim", level.padEnd(5), process.stderr),
    visible(msg).replaceAll("\n", "\n  "),
    ...pairs,
  ];
  return [heading.join(" "), ...stacks].join("\n");
}
