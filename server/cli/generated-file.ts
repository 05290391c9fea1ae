import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { fileError } from "../../codegen/file-error.js";

/** Line ends do not count, since Git may have changed them on checkout. */
export async function isCurrent(file: string, text: string): Promise<boolean> {
  const present = await readFile(file, "utf8").catch(() => undefined);
  return present?.replaceAll("\r\n", "\n") === text.replaceAll("\r\n", "\n");
}

export async function writeGenerated(file: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  } catch (error) {
    throw fileError(file, error as NodeJS.ErrnoException);
  }
}
