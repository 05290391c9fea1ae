import { createEngine } from "millrace/server";
import type { Contender, Location } from "./contender.js";
import { chain, checking, fanOut, parent, talking, waiting } from "./workflows.js";

const quiet = () => {};
const logger = { debug: quiet, info: quiet, warn: quiet, error: console.error };

export async function open(location: Location): Promise<Contender> {
  const engine = await createEngine({
    ...location,
    workflows: [chain, checking, talking, parent, fanOut, waiting],
    logger,
  });
  return {
    startChain: (input) => engine.start(chain, input),
    chainResult: (id) => engine.get(chain, id).result(),
    checkOrder: async (order) => (await engine.start(checking, order)).result(),
    talk: async () => (await (await engine.start(talking, { turns: [] })).result()).turns,
    runParent: async (input) => (await engine.start(parent, input)).result(),
    fanOut: async (items, each) => (await engine.start(fanOut, { items, each })).result(),
    startWaiting: (input) => engine.start(waiting, input),
    signal: (id) => engine.get(waiting, id).signal("go"),
    close: () => engine.close(),
  };
}
