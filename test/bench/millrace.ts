import { createEngine } from "millrace/server";
import type { Contender, Location } from "./contender.js";
import { chain, fanOut, waiting } from "./workflows.js";

export async function open(location: Location): Promise<Contender> {
  const engine = await createEngine({ ...location, workflows: [chain, fanOut, waiting] });
  return {
    startChain: (input) => engine.start(chain, input),
    chainResult: (id) => engine.get(chain, id).result(),
    fanOut: async (items, each) => (await engine.start(fanOut, { items, each })).result(),
    startWaiting: (input) => engine.start(waiting, input),
    signal: (id) => engine.get(waiting, id).signal("go"),
    close: () => engine.close(),
  };
}
