import { buffer } from "node:stream/consumers";
import { decodeText, parseJsonText, readJsonFile } from "../../../codegen/json-file.js";

/** The value of a flag that takes JSON, `@file`, or `-` for standard input. */
export async function readJsonFlag(flag: string, value: string | undefined): Promise<unknown> {
  if (value === undefined) return undefined;
  if (value === "-") return parseJsonText(decodeText(await buffer(process.stdin), "stdin"), "stdin");
  if (value.startsWith("@")) return readJsonFile(value.slice(1));
  try {
    return parseJsonText(value, flag);
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${flag} takes JSON, @FILE, or - for standard input.`);
  }
}
