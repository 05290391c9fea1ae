import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileError } from "../../../codegen/file-error.js";
import { note } from "../terminal/output.js";
import { shellWord } from "../terminal/wording.js";

// Plain types, so that it runs in a project that has installed nothing but Millrace.
const FIRST_WORKFLOW = `import { workflow } from "millrace";

// To check and type the input, give \`input\` a schema from Zod, Valibot or any other Standard Schema library.
export const hello = workflow({ id: "hello", description: "Greet each name" }, (start) =>
  start
    .split("names", (input) => (input as { names?: string[] }).names ?? ["world"])
    // A step may call the outside world. Once it has returned, no crash or retry runs it again.
    .step("greet", async (name) => \`Hello, \${name}!\`, { retry: { maxAttempts: 3 } })
    .gather("greetings"),
);
`;

export async function init(folder: string): Promise<void> {
  const file = join(folder, "hello.ts");
  try {
    await mkdir(folder, { recursive: true });
    await writeFile(file, FIRST_WORKFLOW, { flag: "wx" });
  } catch (error) {
    const refusal = error as NodeJS.ErrnoException;
    throw fileError(refusal.path ?? file, refusal);
  }
  note(
    [
      `Wrote ${file}. Run it once, or serve it as you edit:`,
      `  npx millrace run ${shellWord(file)} --input '{"names":["Ada","Grace"]}'`,
      `  npx millrace dev ${shellWord(folder)}`,
    ].join("\n"),
  );
  const ignored = await readFile(".gitignore", "utf8").catch(() => "");
  if (!ignored.includes(".millrace"))
    note("Add .millrace, where the embedded database lives, to .gitignore.");
}
