import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/cli.js";

export interface Block {
  page: string;
  /** Of its first line of code. */
  line: number;
  language: string;
  /** What follows the language: `run`, or `file=NAME` for a file of the page's project. */
  mark: string;
  code: string;
}

const markdownIn = (folder: string) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md") && !name.includes("node_modules"))
    .map((name) => `${folder}/${name.replaceAll("\\", "/")}`);

export const manual = markdownIn("docs");
export const pages = ["README.md", "CHANGELOG.md", ...manual, ...markdownIn("examples")];

export const read = (page: string) => readFileSync(join(ROOT, page), "utf8").replaceAll("\r\n", "\n");

export const FENCED = /^ *```(\w*) ?(.*)\n([\s\S]*?)^ *```$/gm;

export function blocks(...languages: string[]): Block[] {
  return pages
    .flatMap((page) =>
      Array.from(
        read(page).matchAll(FENCED),
        ({ 1: language = "", 2: mark = "", 3: code = "", index, input }) => ({
          page,
          line: input.slice(0, index).split("\n").length + 1,
          language,
          mark,
          code,
        }),
      ),
    )
    .filter(({ language }) => languages.includes(language));
}

/** The files of the project that a page builds, by their names. */
export const filesOf = (wanted: string) =>
  Object.fromEntries(
    blocks("ts", "html", "json")
      .filter(({ page, mark }) => page === wanted && mark.startsWith("file="))
      .map(({ mark, code }) => [mark.slice("file=".length), code]),
  );
