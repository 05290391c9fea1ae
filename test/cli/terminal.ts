import { spawnSync } from "node:child_process";
import { type CliOptions, MILLRACE, spawnCli } from "../support/cli.js";

export const canMakeTerminal = () =>
  spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux");

/** Runs the command on a terminal of its own. All that it writes arrives as `stdout`. */
export function onTerminal(args: string[], options: CliOptions = {}) {
  const line = [...MILLRACE, ...args].map((word) => `'${word}'`).join(" ");
  const cli = spawnCli([line, "/dev/null"], { ...options, command: ["script", "-qec"] });
  const answer = async (prompt: RegExp, text: string) => {
    await cli.waitFor(prompt);
    cli.child.stdin.write(`${text}\r`);
  };
  return { cli, answer };
}
