import { sql } from "drizzle-orm";
import { param } from "./database.js";
import { onceResults } from "./schema.js";
import { isSameTransaction, userStatement } from "./user-transaction.js";

const isWanted = sql`id = ${param("id")}::text and ${isSameTransaction}`;

/** Waits for any other open transaction that has claimed it. Returns false if one has committed. */
export const claimOnce = userStatement<{ id: string; familyId: string }, boolean>(
  sql`claimed as (
    insert into ${onceResults} (id, family_id) select ${param("id")}::text, ${param("familyId")}::text::uuid where ${isSameTransaction}
    on conflict do nothing returning 1)`,
  sql`exists (select from claimed)`,
);

export const readOnce = userStatement<{ id: string }, [result: string | null]>(
  sql`found as (select result from ${onceResults} where ${isWanted})`,
  sql`json_build_array((select result from found))`,
);

export const recordOnce = userStatement<{ id: string; result: string }, true>(
  sql`recorded as (update ${onceResults} set result = ${param("result")}::text where ${isWanted})`,
  sql`true`,
);

export const releaseOnce = userStatement<{ id: string }, true>(
  sql`released as (delete from ${onceResults} where ${isWanted})`,
  sql`true`,
);
