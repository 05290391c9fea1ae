import { createEngine, type EngineOptions } from "millrace/server";
import type { Location } from "../contender.js";
import type { Surroundings } from "../growth/case.js";
import { INTERFACES } from "../growth/interfaces.js";
import { NODE_TYPES } from "../growth/node-types.js";
import { keyed, OPERATIONS, stopping } from "../growth/operations.js";
import { chain, fanOut } from "../workflows.js";
import { spawnServer } from "./network.js";

export const CASES = { ...NODE_TYPES, ...OPERATIONS, ...INTERFACES };

/** Microseconds for each unit of work, at the usual size and at ten times that. */
export async function costs({ name, ...location }: Location & { name: string }) {
  const anotherEngine = (options: EngineOptions) => createEngine({ ...location, ...options });
  let origin: Promise<string> | undefined;
  const surroundings: Surroundings = {
    engine: await anotherEngine({ workflows: [chain, fanOut, stopping, keyed], allowCommands: ["true"] }),
    anotherEngine,
    origin: () => (origin ??= spawnServer(location)),
  };
  const { usual, run } = CASES[name] as (typeof CASES)[string];
  const cost = async (size: number) => ((await run(size, surroundings)) * 1000) / size;
  await cost(usual);
  return { usual: await cost(usual), tenfold: await cost(usual * 10) };
}
