// The tests in this folder use several features at once.
import { NonRetryableError } from "millrace";
import { onTestFinished } from "vitest";
import { type Engine, engineOn } from "../../../server/engine/create-engine.js";
import type { EngineOptions } from "../../../server/engine/options.js";
import { startParts } from "../../../server/engine/start-stop.js";
import { ManualClock } from "../../../server/testing/manual-clock.js";
import { Settler } from "../../../server/testing/settler.js";
import { engineWith } from "../../support/engines.js";

export const signals = { ok: null };

export const fail = (): never => {
  throw new NonRetryableError("Declined");
};

/** A test engine on a new database. */
export const engineOnOwn = async (
  database: { create(): Promise<object> },
  options: Parameters<typeof engineWith>[0],
) => engineWith({ ...(await database.create()), ...options });

export const firstChildId = async (engine: Pick<Engine, "operations">, parentId: string) =>
  (await engine.operations.executions({ parentId })).edges[0]?.node.id as string;

/** A test engine whose parts can be reached, to hold one of them up. */
export async function engineWithParts(options: EngineOptions) {
  const clock = new ManualClock(Date.now());
  const parts = await startParts({ graceMs: 0, ...options, clock });
  const engine = await engineOn(parts);
  onTestFinished(() => engine.close());
  const settler = new Settler(parts, clock, 10_000);
  return { parts, engine, clock, settle: () => settler.settle() };
}
