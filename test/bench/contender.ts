import type { Order, Turn } from "./real-data.js";

export const STEPS = 10;

export interface Payload {
  count: number;
  padding: string;
}

/** 200 bytes as JSON, unless another size is asked for. */
export function payload(count = 0, bytes = 200): Payload {
  // Varied, so that a large payload does not compress to nothing.
  let padding = "";
  while (padding.length < bytes) padding += Math.random().toString(36).slice(2);
  return {
    count,
    padding: padding.slice(0, Math.max(0, bytes - JSON.stringify({ count, padding: "" }).length)),
  };
}

let onHold: (() => void) | undefined;

/** Makes every chain stop half way for ever, and says so each time that one does. */
export function holdChains(listener: () => void) {
  onHold = listener;
}

/** The step of every workload. */
export async function addOne(value: Payload): Promise<Payload> {
  if (onHold && value.count === STEPS / 2) await new Promise(onHold);
  return { ...value, count: value.count + 1 };
}

export interface Started<Result> {
  id: string;
  result(): Promise<Result>;
}

/** What is compared. Each step is on disk before the next begins. */
export interface Contender {
  /** Ten steps in a row. */
  startChain(input: Payload): Promise<Started<Payload>>;
  chainResult(id: string): Promise<Payload>;
  /** Ten steps that each add a field. */
  checkOrder(order: Order): Promise<Order & Record<string, unknown>>;
  /** A step that adds a turn, in a loop. */
  talk(): Promise<Turn[]>;
  /** Two children in a row, each of three steps. */
  runParent(input: Payload): Promise<Payload>;
  /** Splits into so many items, runs the step on 256 at a time and gathers them. */
  fanOut(items: number, input: Payload): Promise<Payload[]>;
  /** Waits for a signal, and then runs the step. */
  startWaiting(input: Payload): Promise<Started<Payload>>;
  signal(id: string): Promise<unknown>;
  close(): Promise<void>;
}

export interface Location {
  databaseUrl?: string;
  dataDir?: string;
}

export type ContenderName = "millrace" | "dbos";

export async function openContender(name: ContenderName, location: Location): Promise<Contender> {
  // Computed, so that nothing but a benchmark needs the peer to be installed.
  const module = name === "dbos" ? "./peer/dbos.js" : "./millrace.js";
  return (await import(module)).open(location);
}
