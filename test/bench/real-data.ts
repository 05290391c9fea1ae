// The data and the steps of the workloads with large payloads. None of the text compresses.
import { randomBytes } from "node:crypto";

export const noise = (length: number) => randomBytes(length).toString("base64url").slice(0, length);

export interface Order {
  orderNo: string;
  customer: { id: string; name: string };
  lines: { sku: string; name: string; quantity: number; cents: number }[];
}

/** 8 kB as JSON. */
export function order(): Order {
  const line = (_: unknown, index: number) => ({
    sku: noise(12),
    name: noise(38),
    quantity: 1 + (index % 5),
    cents: 1000 + index * 7,
  });
  return {
    orderNo: noise(12),
    customer: { id: noise(12), name: noise(24) },
    lines: Array.from({ length: 80 }, line),
  };
}

export const totalOf = ({ lines }: Order) => lines.reduce((sum, line) => sum + line.quantity * line.cents, 0);

/** What the step with this number adds to an order. */
export async function checkOrder(given: Order, step: number) {
  return { [`check${step}`]: { passed: true, total: totalOf(given) } };
}

export const TURNS = 200;

export interface Turn {
  role: string;
  text: string;
}

// Cut from one pool, since making random text would take longer than a step does.
const POOL = noise(2 ** 20);

export async function nextTurn(transcript: readonly Turn[], length = 1000): Promise<Turn> {
  const from = Math.floor(Math.random() * (POOL.length - length));
  return { role: transcript.length % 2 ? "tool" : "assistant", text: POOL.slice(from, from + length) };
}
