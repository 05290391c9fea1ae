import { drizzle } from "drizzle-orm/postgres-js";
import type postgres from "postgres";
import { CASING, type Database } from "./database.js";
import type { Failover, Pending } from "./failover.js";

type Unsafe = [
  text: string,
  parameters?: postgres.ParameterOrJSON<never>[],
  settings?: postgres.UnsafeQueryOptions,
];

/** A Drizzle database whose statements go to the failover's present connections, with the settings that they need. */
export function drizzleOn(failover: Failover, part: "pool" | "committer"): Database {
  // Drizzle puts its conversions here. Each new client of the driver needs them.
  const options = { parsers: {}, serializers: {} };
  const adapted = new WeakSet<postgres.Sql>();

  function present(): postgres.Sql {
    const sql = failover.connections[part];
    if (!adapted.has(sql)) {
      adapted.add(sql);
      Object.assign(sql.options.parsers, options.parsers);
      Object.assign(sql.options.serializers, options.serializers);
    }
    return sql;
  }

  function preambleOn(sql: Pick<postgres.Sql, "unsafe">): postgres.PendingQuery<postgres.Row[]>[] {
    return failover.connections.preamble.map((text) => sql.unsafe(text));
  }

  function unsafe(...[text, parameters = [], settings]: Unsafe): Promise<unknown> {
    const sql = present();
    const query = sql.unsafe(text, parameters, settings);
    const preamble = preambleOn(sql);
    // A batch is one transaction. The driver sends nothing before the next microtask, so `values` is in time.
    const answer = failover.watch<readonly unknown[]>(
      { sentAt: performance.now(), parameters },
      preamble.length === 0 ? query : sql.batch([...preamble, query]),
    );
    const rows = preamble.length === 0 ? answer : answer.then((results) => results.at(-1));
    return Object.assign(rows, {
      values() {
        query.values();
        return rows;
      },
    });
  }

  function begin(work: (tx: object) => Promise<unknown>): Promise<unknown> {
    const pending: Pending = { sentAt: performance.now(), parameters: [] };
    const answer = present().begin(async (tx) => {
      const preamble = preambleOn(tx);
      if (preamble.length > 0) await tx.batch(preamble);
      return work({
        savepoint: tx.savepoint,
        unsafe(...[text, parameters = [], settings]: Unsafe) {
          Object.assign(pending, { sentAt: performance.now(), parameters });
          return tx.unsafe(text, parameters, settings);
        },
      });
    });
    return failover.watch(pending, answer);
  }

  // Drizzle uses no other part of a client.
  const client = { options, unsafe, begin } as unknown as postgres.Sql;
  return drizzle({ client, casing: CASING });
}
