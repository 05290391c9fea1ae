import { readFile } from "node:fs/promises";
import { printParseErrorCode, visit } from "jsonc-parser";
import { fileError } from "./file-error.js";

const CAUSES: Readonly<Record<string, string>> = {
  InvalidSymbol: "this is not JSON; names and text go in straight double quotes",
  InvalidNumberFormat: "this number is malformed",
  PropertyNameExpected: "a name in double quotes is expected; JSON allows no comma after the last field",
  ValueExpected: "a value is expected; JSON allows no comma after the last item",
  ColonExpected: "a colon is expected after the name",
  CommaExpected: "a comma is missing before this",
  CloseBraceExpected: "a closing } is missing",
  CloseBracketExpected: "a closing ] is missing",
  EndOfFileExpected: "there is more text after the end of the JSON value",
  InvalidCommentToken: "JSON allows no comments",
  UnexpectedEndOfComment: "JSON allows no comments",
  UnexpectedEndOfString: "this text has no closing quote on its line",
  UnexpectedEndOfNumber: "this number is cut short",
  InvalidUnicode: "\\u needs four hexadecimal digits; a backslash is written \\\\",
  InvalidEscapeCharacter: "this text has an unknown escape; a backslash is written \\\\",
  InvalidCharacter: "this text holds a tab or another control character, which must be escaped",
};

export async function readJsonFile(path: string): Promise<unknown> {
  return parseJsonText(await readText(path), path);
}

export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error) => {
    throw fileError(path, error);
  });
  return decodeText(bytes, path);
}

/** `JSON.parse` with an error that gives line, column and cause. */
export function parseJsonText(text: string, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${source}${findFault(text) ?? `: ${(error as Error).message}`}.`);
  }
}

function findFault(text: string): string | undefined {
  if (!text.trim()) return ": it is empty";
  let fault: string | undefined;
  try {
    visit(
      text,
      {
        onError(code, _offset, _length, line, column): never {
          fault = `:${line + 1}:${column + 1}: ${CAUSES[printParseErrorCode(code)]}`;
          throw new SyntaxError(fault);
        },
      },
      { disallowComments: true },
    );
  } catch {
    // Either the first fault has stopped the search, or the text nests too deeply to be searched.
  }
  return fault;
}

export function decodeText(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${source} is not UTF-8 text, as JSON must be. Save it again with the encoding UTF-8.`);
  }
}
