import { createRequire } from "node:module";
import { dirname, join, parse, sep } from "node:path";
import { fileURLToPath } from "node:url";

const PACKAGE = dirname(createRequire(import.meta.url).resolve("millrace/package.json"));
const OWN_FOLDERS = ["sdk", "server", "dist"].map((name) => join(PACKAGE, name, sep));
const FRAME = /^(?:\s+at (?:async )?(?:.*? \()?)?((?:file:|\/|\w:\\).*?)(:\d+(?::\d+)?)\)?$/gm;

/** `file:line:column` of the innermost frame of a stack that is the user's own code. */
export function placeOf(stack: string | null | undefined): string | undefined {
  for (const [, location = "", position] of (stack ?? "").matchAll(FRAME)) {
    const path = pathOf(location).replace(/\?.*/, "");
    const isOthers =
      OWN_FOLDERS.some((own) => path.startsWith(own)) || path.split(sep).includes("node_modules");
    if (!isOthers) return withShortPaths(path) + position;
  }
  return undefined;
}

/** A stack holds the error's message too, where anything may look like a file's URL. */
function pathOf(location: string): string {
  try {
    return fileURLToPath(location);
  } catch {
    return location;
  }
}

/** Writes the paths under the current folder as relative ones. */
export function withShortPaths(text: string): string {
  const here = process.cwd();
  if (here === parse(here).root) return text;
  // Only where a path begins: a folder named like the current one may lie further down another path.
  const parts = text.split(here + sep);
  return parts.reduce((done, part) => (/(^|[\s'"(])$/.test(done) ? done : done + here + sep) + part);
}
