import { expect, test } from "vitest";
import { planWorkflow } from "../../sdk/format/planner.js";
import { versionOf } from "../../sdk/format/version.js";
import { around, graph, LEAST, problemsOf } from "./definitions.js";

const looped = (targetPluginId: string, targetConfig: object) => ({ targetPluginId, targetConfig });

test.each([
  ["FILTER", { ...LEAST.FILTER, discardPort: "bad" }],
  ["SPLITTER", { ...LEAST.SPLITTER, errorPort: "bad" }],
  ["BRANCH", { ...LEAST.BRANCH, errorPort: "bad" }],
  ["RECIPIENT_LIST", { ...LEAST.RECIPIENT_LIST, errorPort: "bad" }],
  ["LOOP_STREAM", looped("FILTER", { ...LEAST.FILTER, discardPort: "bad" })],
])("an edge from a %s that diverts messages needs a port, and * keeps the version", (type, config) => {
  const stored = around(type, config);
  expect(problemsOf(stored)).toEqual([
    expect.stringContaining(
      'edges[1].sourcePort: is required, or the edge would also carry the messages of the port "bad"',
    ),
  ]);
  expect(planWorkflow(stored).nodes[1]?.outputs[0]?.carries("bad")).toBe(true);
  const explicit = graph({ n: [type, config] }, "in > n:* > out");
  expect([problemsOf(explicit), versionOf(explicit)]).toEqual([[], versionOf(stored)]);
});

test.each([
  ["VALIDATE", LEAST.VALIDATE, "invalid"],
  ["LOOP_PREDICATE", looped("VALIDATE", LEAST.VALIDATE), "invalid"],
  ["RECIPIENT_LIST", { mode: "STATIC", recipients: ["default", "sms"] }, "sms"],
])("a new %s cannot lose messages on an unwired port, and a stored one still plans", (type, config, port) => {
  const stored = graph({ n: [type, config] }, "in > n:default > out");
  expect(problemsOf(stored)).toEqual([expect.stringContaining(`the port "${port}" is not wired`)]);
  expect(planWorkflow(stored).nodes).toHaveLength(3);
  const wired = graph(
    { n: [type, config], drop: "DISCARD_TERMINAL" },
    "in > n:default > out",
    `n:${port} > drop`,
  );
  expect(problemsOf(wired)).toEqual([]);
});
