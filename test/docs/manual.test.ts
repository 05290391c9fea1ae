import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { EnvOption } from "../../server/cli/flags/env-option.js";
import { createProgram } from "../../server/cli/program.js";
import { ROOT } from "../support/cli.js";
import { FENCED, manual, pages, read } from "./pages.js";

const prose = (page: string) => read(page).replace(FENCED, "");

/** As GitHub makes them from headings. */
const anchorsOf = (page: string) =>
  Array.from(prose(page).matchAll(/^#+ (.+)$/gm), ([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

test.each(pages)("every link in %s leads somewhere", (page) => {
  const links = prose(page)
    .replace(/`[^`\n]*`/g, "")
    .matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g);
  const broken = [...links].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README leads to every page of the manual", () => {
  expect(manual.filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});

test("every command, flag and variable is in the manual", () => {
  const text = read("docs/reference/cli.md") + read("docs/reference/configuration.md");
  const names = createProgram().commands.flatMap((command) => [
    `millrace ${command.name()}`,
    ...command.options.flatMap((option) => [
      option.long,
      ...(option instanceof EnvOption ? option.variables : []),
    ]),
  ]);
  expect(names.filter((name) => !new RegExp(`${name}(?![\\w-])`).test(text))).toEqual([]);
});
