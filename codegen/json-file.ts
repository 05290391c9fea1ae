import { readFile } from "node:fs/promises";
import { printParseErrorCode, visit } from "jsonc-parser";
import { findRoundedNumber, roundingProblem } from "../sdk/format/json-numbers.js";
import { quote } from "../sdk/format/problem.js";
import { findRepeatedKey } from "../sdk/format/repeated-keys.js";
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

/** The parser reports all of these as `InvalidSymbol`. Each pattern is tried on the text from the symbol on. */
const SYMBOL_CAUSES: readonly (readonly [RegExp, string])[] = [
  [/^[+-]?(NaN|Inf|Infinity)\b(?!\s*:)/i, "JSON has no NaN or Infinity; write null, or text in quotes"],
  [/^(```|~~~)/, "this is a Markdown code fence; remove the fence lines around the JSON"],
  [/^(true|false|null|none|nil|undefined)\b(?!\s*:)/i, "JSON has only true, false and null, in lower case"],
  [/^[+-]?\.\d|^\+\d/, "a number starts with a digit or a minus sign and a digit"],
  [/^#/, "JSON allows no comments"],
  [/^[\p{Z}\p{C}]/u, "this is an invisible character, such as a no-break space; remove it"],
];

export async function readJsonFile(path: string): Promise<unknown> {
  return parseJsonText(await readText(path), path);
}

export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((error) => {
    throw fileError(path, error);
  });
  return decodeText(bytes, path);
}

/** `JSON.parse` with an error that gives line, column and cause. It also refuses text that would lose a value. */
export function parseJsonText(text: string, source: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`${source}${findFault(text) ?? `: ${(error as Error).message}`}.`);
  }
  const linesBefore = (offset: number): string[] => text.slice(0, offset).split(/\r\n?|\n/);
  const repeated = findRepeatedKey(text);
  if (repeated) {
    const name = quote(repeated.path.at(-1) as string);
    throw new Error(`${source}:${linesBefore(repeated.offset).length}: ${name} is given twice. Keep one.`);
  }
  const rounded = findRoundedNumber(text);
  if (!rounded) return value;
  const lines = linesBefore(rounded.offset);
  const column = (lines.at(-1) as string).length + 1;
  throw new Error(`${source}:${lines.length}:${column}: ${roundingProblem(rounded).message}`);
}

function findFault(text: string): string | undefined {
  if (!text.trim()) return ": it is empty";
  let fault: string | undefined;
  try {
    visit(
      text,
      {
        onError(code, offset, _length, line, column): never {
          fault = `:${line + 1}:${column + 1}: ${causeOf(printParseErrorCode(code), text.slice(offset))}`;
          throw new SyntaxError(fault);
        },
      },
      { disallowComments: true },
    );
  } catch {
    // Either the first error has stopped the search, or the text nests too deeply to be searched.
  }
  return fault;
}

function causeOf(code: string, rest: string): string | undefined {
  const known = code === "InvalidSymbol" ? SYMBOL_CAUSES.find(([pattern]) => pattern.test(rest)) : undefined;
  return known?.[1] ?? CAUSES[code];
}

export function decodeText(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${source} is not UTF-8 text. Save it again with the encoding UTF-8.`);
  }
}
