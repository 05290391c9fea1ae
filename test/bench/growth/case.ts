import type { Engine, EngineOptions } from "millrace/server";
import { timed } from "../measuring.js";

export interface Surroundings {
  engine: Engine;
  anotherEngine(options: EngineOptions): Promise<Engine>;
  /** Of a server in another process, on the same database. */
  origin(): Promise<string>;
}

/** Work that is timed at its usual size and at ten times that. */
export interface Case {
  what: string;
  /** What the size counts. */
  unit: string;
  usual: number;
  /** Does so much of the work, checks it, and gives the milliseconds that count. */
  run(size: number, surroundings: Surroundings): Promise<number>;
}

/** For a case in which everything counts. */
export const allOf =
  (work: (size: number, surroundings: Surroundings) => Promise<unknown>): Case["run"] =>
  (size, surroundings) =>
    timed(() => work(size, surroundings));
