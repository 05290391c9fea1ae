import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { describeNodeTypes } from "../../sdk/format/node-types/index.js";

type Options = Record<string, { default?: unknown; deprecated?: boolean }>;

const sections = readFileSync(new URL("../../docs/reference/nodes.md", import.meta.url), "utf8")
  .split("\n## ")
  .slice(1);

test.each(describeNodeTypes())(
  "the reference gives every option of $type, with its default",
  ({ type, optionsSchema }) => {
    const section =
      sections.find((text) => text.split("\n")[0]?.includes(type)) ??
      sections.find((text) => text.includes(type));
    expect(section).toBeDefined();
    const rows = section?.split("\n").map((row) => row.split(" |")) ?? [];
    for (const [name, option] of Object.entries(optionsSchema.properties as Options)) {
      const [, shownDefault] =
        rows.find(([first]) => first?.startsWith("| ") && first.includes(`\`${name}\``)) ?? [];
      if (option.deprecated) {
        expect(shownDefault, `${name} has no effect`).toBeUndefined();
        continue;
      }
      // The options that every node takes are on the page of the format.
      if (shownDefault === undefined) expect(["engine", "timeoutSeconds"]).toContain(name);
      else if ("default" in option)
        expect(shownDefault, name).toContain(JSON.stringify(option.default).replaceAll('"', ""));
    }
  },
);
