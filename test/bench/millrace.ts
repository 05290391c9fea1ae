import { createEngine } from "millrace/server";
import type { Contender, Location } from "./contender.js";
import { chain, fanOut, waiting } from "./workflows.js";

const quiet = () => {};
const logger = { debug: quiet, info: quiet, warn: quiet, error: console.error };

export async function open(location: Location): Promise<Contender> {
  const engine = await createEngine({ ...location, workflows: [chain, fanOut, waiting], logger });
  return {
    startChain: (input) => engine.start(chain, input),
    chainResult: (id) => engine.get(chain, id).result(),
    fanOut: async (items, each) => (await engine.start(fanOut, { items, each })).result(),
    startWaiting: (input) => engine.start(waiting, input),
    signal: (id) => engine.get(waiting, id).signal("go"),
    close: () => engine.close(),
  };
}
