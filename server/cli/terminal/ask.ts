import { createInterface } from "node:readline/promises";

/** Asks on the terminal, and returns the line that was typed. Returns undefined after Ctrl-C or Ctrl-D. */
export async function ask(question: string, signal?: AbortSignal): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return await new Promise((resolve, reject) => {
      terminal.on("close", () => resolve(undefined));
      terminal.question(question, { signal }).then((line) => resolve(line.trim()), reject);
    });
  } finally {
    terminal.close();
  }
}
