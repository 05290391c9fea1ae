// An application with an engine inside: it takes orders in transactions, credits them in a step, and runs until it is killed.
import { readFileSync, writeFileSync } from "node:fs";
import { type StepContext, type Transaction, workflow } from "millrace";
import { createEngine } from "millrace/server";
import { z } from "zod";
import { driversOn } from "../../support/transactions.js";
import type { Plan } from "./ordering-plan.js";

const AT_ONCE = 4;
const ROLLBACK = new Error("Roll back");
// A serialization failure, and the time-outs of a lock and of a statement. The database's defaults allow all three.
const GIVEN_UP = ["40001", "55P03", "57014"];

const planPath = process.argv[2] as string;
const { databaseUrl, orders, kills }: Plan = JSON.parse(readFileSync(planPath, "utf8"));
const drivers = driversOn(databaseUrl);

function pass(point: Plan["kills"][number]["point"], n: number) {
  for (const [index, kill] of kills.entries()) {
    if (kill.point !== point || n < kill.from) continue;
    try {
      writeFileSync(`${planPath}.${index}`, "", { flag: "wx" });
    } catch {
      continue;
    }
    process.kill(process.pid, "SIGKILL");
  }
}

const orderOf = (n: number) => orders[n] as Plan["orders"][number];
const inTransaction = (n: number, work: (tx: Transaction) => Promise<void>) =>
  drivers.run[orderOf(n).driver as keyof typeof drivers.run](work);

async function insert(tx: Transaction, table: string, n: number) {
  const text = `insert into ${table} values (${n})`;
  const driver = tx as Partial<Record<"unsafe" | "query" | "execute", (text: string, values: []) => unknown>>;
  await (driver.unsafe ?? driver.execute ?? driver.query)?.call(tx, text, []);
}

async function credit(n: number, ctx: StepContext) {
  await inTransaction(n, async (tx) => {
    await ctx.once(tx, "credit", () => insert(tx, "credits", n));
    pass("before a credit's commit", n);
  });
  pass("after a credit's commit", n);
}

const crediting = (id: string, key?: (n: number) => string) =>
  workflow({ id, input: z.number(), key, autoResume: true }, (start) =>
    start.tap("credit", credit, { retry: { maxAttempts: 50, backoff: 20, maxBackoff: 200 } }),
  );
const [plain, keyed] = [crediting("plain"), crediting("keyed", String)];
const engine = await createEngine({ databaseUrl, workflows: [plain, keyed], leaseMs: 3000 });

async function takeOrder(n: number) {
  const { by, commits } = orderOf(n);
  await inTransaction(n, async (transaction) => {
    await insert(transaction, "orders", n);
    const start = () =>
      by === "key"
        ? engine.start(keyed, n, { transaction, ifRunning: "use" })
        : engine.start(plain, n, { transaction, idempotencyKey: by === "nothing" ? undefined : `${n}` });
    await start();
    if (by !== "nothing") await start();
    if (!commits) throw ROLLBACK;
    pass("before an order's commit", n);
  });
  pass("after an order's commit", n);
}

async function takeOrders() {
  for (;;) {
    const [next] = await drivers.sql`select nextval('numbers')::integer as n`;
    if (next?.n >= orders.length) return;
    await takeOrder(next?.n).catch((error) => {
      if (error !== ROLLBACK && !GIVEN_UP.includes(error.code ?? error.cause?.code)) throw error;
    });
  }
}

await Promise.all(Array.from({ length: AT_ONCE }, takeOrders));
console.log("No orders are left.");
