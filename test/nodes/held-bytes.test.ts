import { expect, test } from "vitest";
import type { Json, JsonText } from "../../sdk/format/json.js";
import type { NodeOptions } from "../../sdk/format/node-types/index.js";
import { planWorkflow } from "../../sdk/format/planner.js";
import type { Collection, NodeSetup } from "../../server/nodes/behaviour.js";
import { join } from "../../server/nodes/join.js";
import { combinePayloads } from "../../server/nodes/payload-text.js";
import { HEAP_BYTES } from "../../server/payloads/heap.js";
import { graph, step } from "../format/definitions.js";

test("payloads that are combined have a limited number of values", () => {
  const half = `[${"0,".repeat(2 ** 19)}0]`;
  expect(combinePayloads("[", [half, half], "]", 2 ** 24)).toMatchObject({
    message: "The payload that combines 2 messages has more than the limit of 1,048,576 values",
  });
});

test("a join holds a limited size of unmatched messages, those of an earlier run included", () => {
  const plan = planWorkflow(
    graph({ a: step, b: step, node: ["JOIN", {}] }, "in > a > node > out", "in > b > node"),
  );
  const node = plan.nodes.find(({ id }) => id === "node");
  const held = new Map<string, Json>();
  const collection = {
    held,
    hold: (key: string, value: Json) => held.set(key, value),
    release: (key: string) => held.delete(key),
    emit: () => {},
  } as unknown as Collection;
  const collector = join(
    node?.options as NodeOptions<"JOIN">,
    { node, maxMessageBytes: 2 ** 21 } as NodeSetup,
  );
  // All the messages share one text, so the test itself needs little memory.
  const large = JSON.stringify("x".repeat(2 ** 20)) as JsonText;
  const message = (id: number, payload = large) => ({
    envelope: { id: String(id), traceId: "", priority: 0, timestamp: 0, metadata: {} },
    payload,
  });
  const fitting = Math.floor(HEAP_BYTES / 8 / (large.length + 200));

  const first = collector.open(collection);
  for (let id = 0; id < fitting; id++) first.take(message(id), 0, id);
  const second = collector.open(collection);
  second.take(message(0, "1" as JsonText), 1, 0);
  second.take(message(-1), 0, 0);
  expect(() => second.take(message(-2), 0, 0)).toThrow(/wait here .* limit of [\d,]+ bytes/);
});
