import type { Transaction } from "millrace";
import { createEngine } from "millrace/server";
import { query } from "../support/databases.js";
import { range, recordingLogger } from "../support/engines.js";
import type { Dice } from "./dice.js";
import type { Stage } from "./stage.js";
import { payment } from "./traffic-workflows.js";
import { inTransaction } from "./user-database.js";

const ROLLBACK = new Error("Roll back");
const EDITS = 4;

export const amountOf = (n: number) => n * 10 + 1;

export type Traffic = Awaited<ReturnType<typeof prepareTraffic>>;

/** An application that starts limited and debounced workflows, and starts and signals in its own transactions. */
export async function prepareTraffic(stage: Stage) {
  const databaseUrl = stage.cluster.oneAddressUrl();
  await query(
    stage.cluster.primaryUrl(),
    `create table payments (n integer primary key);
     create table confirmations (n integer primary key);
     create table credits (id uuid default gen_random_uuid(), n integer, amount integer)`,
  );
  const engine = await createEngine({
    // An engine that an outage spared would revoke the leases of all the others.
    databaseUrl: stage.databaseUrl,
    worker: false,
    workflows: [payment],
    logger: recordingLogger(),
  });
  const told = {
    limited: [] as string[],
    /** Every acknowledged start, with the execution that it was given. */
    debounced: [] as { id: string; n: number; edit: number }[],
    /** The payments that were committed. */
    payments: [] as number[],
    rollbacks: 0,
  };

  /** Repeats until it has ended as meant. The row shows whether a commit whose answer was lost took effect. */
  const transact = (
    table: string,
    n: number,
    commits: boolean,
    work: (tx: Transaction) => Promise<unknown>,
  ) =>
    stage.until(
      `a transaction on ${table}`,
      async () => {
        await inTransaction(databaseUrl, async (tx) => {
          const { rowCount } = await tx.query(`insert into ${table} values ($1) on conflict do nothing`, [n]);
          if (rowCount) await work(tx);
          if (!commits) throw ROLLBACK;
        }).catch((error) => (error === ROLLBACK ? told.rollbacks++ : Promise.reject(error)));
        return true;
      },
      250,
    );

  async function callLimited(_: number, dice: Dice) {
    told.limited.push((await stage.client.start("limited", { account: dice.pick(["north", "south"]) })).id);
  }

  async function editInBurst(n: number, dice: Dice) {
    for (const edit of range(EDITS)) {
      told.debounced.push({ id: (await stage.client.start("debounced", { n, edit })).id, n, edit });
      // The next comes within the quiet period, as that ends, or after it.
      await stage.pause(dice.pick([0, 0, 380, 600]));
    }
  }

  async function pay(n: number, dice: Dice) {
    const commits = dice.pick([true, true, false]);
    await transact("payments", n, commits, (transaction) => engine.start(payment, { n }, { transaction }));
    if (!commits) return;
    told.payments.push(n);
    const confirm = (data: number) => (transaction: Transaction) =>
      engine.byKey(payment, String(n)).signal("amount", { transaction, data });
    await transact("confirmations", n, false, confirm(-1));
    await stage.pause(dice.pick([0, 150, 1000]));
    await transact("confirmations", n, true, confirm(amountOf(n)));
  }

  const calls = [callLimited, pay, editInBurst, pay];
  let count = 0;
  return {
    told,
    close: () => engine.close(),
    async callNext() {
      const n = count++;
      await calls[n % calls.length]?.(n, stage.dice(`traffic ${n}`));
    },
  };
}
