import { type SQL, sql } from "drizzle-orm";
import type { Tags } from "../../sdk/model/execution.js";
import { type Database, param, statement } from "./database.js";
import { digest } from "./digest.js";
import { recordset } from "./recordset.js";
import { searchTerms } from "./schema.js";

// Counting further would cost more than beginning with the wrong term.
const COUNTED = 2000;

interface Searchable {
  readonly key?: string | null;
  readonly tags?: Tags | null;
}

export function hasTerms({ key, tags }: Searchable): boolean {
  return key != null || tags != null;
}

export function termsOf({ key, tags }: Searchable): string[] {
  const terms = Object.entries(tags ?? {}).map((tag) => digest(tag));
  return key == null ? terms : [digest([key]), ...terms];
}

const terms = recordset("terms", searchTerms, ["term", "executionId"]);

/** The part of a statement that stores the terms of the executions in its relation `created`. */
export const insertTerms: SQL = sql`indexed as (
  insert into ${searchTerms} (${terms.columns})
  select * from ${terms.rows} where execution_id = any(array(select id from created)))`;

/** The value of that part's parameter, `terms`. */
export function encodeTerms(executions: readonly (Searchable & { readonly id: string })[]): string {
  return terms.encode(
    executions.flatMap((each) => termsOf(each).map((term) => ({ term, executionId: each.id }))),
  );
}

const selectRarest = statement<{ terms: readonly string[] }, { term: string }>(sql`
  select wanted.term from unnest(${param("terms")}::text[]) as wanted(term)
  order by (select count(*) from (
    select from ${searchTerms} where term = wanted.term limit ${sql.raw(String(COUNTED))}) found) limit 1`);

/** The term that a search should begin with. */
export async function rarestOf(db: Database, wanted: readonly string[]): Promise<string | undefined> {
  return wanted.length > 1 ? (await selectRarest(db, { terms: wanted }))[0]?.term : wanted[0];
}
