import { createEngine } from "millrace/server";
import postgres from "postgres";
import { v7 } from "uuid";
import { termsOf } from "../../server/store/search-terms.js";
import { payload } from "./contender.js";
import { range } from "./measuring.js";
import { keyedChain } from "./workflows.js";

const BATCH = 10_000;

export const createdAt = (n: number) => Date.UTC(2025, 0) + n * 1000;

/** Copies one ended execution under other keys and tags, one a second. Each customer has five, and all share the channel. */
export async function storeKeyed(databaseUrl: string, count: number) {
  const engine = await createEngine({ databaseUrl, workflows: [keyedChain] });
  const { id } = await (await engine.start(keyedChain, payload(-1))).awaitEnd();
  await engine.close();
  const sql = postgres(databaseUrl, { max: 1 });
  for (const batch of range(count / BATCH)) {
    const copies = range(BATCH).map((index) => {
      const n = batch * BATCH + index;
      const names = { key: `${n}`, tags: { customer: `${Math.floor(n / 5)}`, channel: "web" } };
      const columns = { key: JSON.stringify(names.key), tags: JSON.stringify(names.tags), key_id: null };
      const msecs = createdAt(n);
      return { id: v7({ msecs }), created_at: msecs, ...columns, terms: termsOf(names) };
    });
    await sql`with copies as (select json_array_elements(${JSON.stringify(copies)}::text::json) as copy),
      terms as (insert into millrace.search_terms
        select json_array_elements_text(copy->'terms'), (copy->>'id')::uuid from copies)
      insert into millrace.executions
      select new.* from copies, millrace.executions e, json_populate_record(e, copy) new where e.id = ${id}`;
  }
  await sql`vacuum analyze`;
  await sql`checkpoint`;
  await sql.end();
}
