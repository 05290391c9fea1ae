/** Where a process that takes orders can kill itself. Its other transactions are then wherever they happen to be. */
export const KILL_POINTS = [
  "before an order's commit",
  "after a credit's commit",
  "after an order's commit",
  "before a credit's commit",
] as const;

export interface Plan {
  databaseUrl: string;
  /** By number: how each transaction starts its execution, and how it ends. */
  orders: { by: "nothing" | "key" | "idempotency key"; driver: string; commits: boolean }[];
  /** Each is carried out once, by the first process to pass that point with such a number or a higher one. */
  kills: { point: (typeof KILL_POINTS)[number]; from: number }[];
}
