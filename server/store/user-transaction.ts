import { fillPlaceholders, type SQL, sql } from "drizzle-orm";
import { MillraceError } from "../../sdk/model/errors.js";
import type { Query, Transaction } from "../../sdk/model/transaction.js";
import { compileSql, type Database, param, statement } from "./database.js";

// Drivers agree on little else, so a statement in a user's transaction takes only text, and gives one text.

/** An error of the user's own driver, which they get back as it is. They may have to try their transaction again for it. */
export class DriverFailure extends Error {}

function queryOf(transaction: Transaction): Query {
  const given: Partial<Record<"execute" | "unsafe" | "query", unknown>> = Object(transaction);
  if (typeof given.unsafe === "function") return given.unsafe.bind(given);
  if (typeof given.query === "function") return given.query.bind(given);
  if (typeof transaction === "function") return transaction;
  // Other libraries have an `execute` too, and Drizzle's transactions are the ones that have a dialect.
  if (typeof given.execute === "function" && "dialect" in given) {
    const execute: (query: SQL) => PromiseLike<unknown> = given.execute.bind(given);
    return (text, parameters) =>
      execute(
        sql.join(
          text
            .split(/\$(\d+)/)
            .map((part, index) => (index % 2 ? sql`${parameters[Number(part) - 1]}` : sql.raw(part))),
        ),
      );
  }
  throw new MillraceError(
    "BAD_INPUT",
    "The transaction must be one of Drizzle, postgres.js or node-postgres, or { query } with a function that runs a statement in it.",
  );
}

async function resultOf(query: Query, text: string, parameters: string[]): Promise<string | null> {
  let answer: unknown;
  try {
    answer = await query(text, parameters);
  } catch (cause) {
    throw new DriverFailure("A statement in the user's transaction failed.", { cause });
  }
  const rows = Array.isArray(answer) ? answer : (answer as { rows?: unknown[] } | undefined)?.rows;
  const [result] = Object.values(rows?.[0] ?? {});
  if (typeof result === "string" || result === null) return result;
  throw new MillraceError(
    "BAD_INPUT",
    "The transaction's query function must return the rows, as a list or as { rows }.",
  );
}

// A copy or a standby of the database has the same tables, but another name or time of starting.
const identity = sql`current_database() || ' ' || extract(epoch from pg_postmaster_start_time())`;
const selectIdentity = statement<object, { identity: string }>(sql`select ${identity} as identity`);

export async function readIdentity(db: Database): Promise<string> {
  return (await selectIdentity(db, {}))[0]?.identity as string;
}

/** A user's transaction, as its first statement found it. */
export interface UserTransaction {
  readonly query: Query;
  readonly identity: string;
  readonly id: string;
}

const describing = compileSql(
  sql`select json_build_object('identity', ${identity}, 'id', txid_current()::text)::text as result`,
);

export async function describeTransaction(transaction: Transaction): Promise<UserTransaction> {
  const query = queryOf(transaction);
  return { query, ...JSON.parse((await resultOf(query, describing.sql, [])) as string) };
}

/** What each write in a user's transaction must have as its condition. A pool runs each statement in a transaction of its own. */
export const isSameTransaction: SQL = sql`txid_current()::text = ${param("transactionId")}::text`;

/** Like `statement`, for a user's transaction. `parts` are those of a `with`, and `result` is an expression for JSON. */
export function userStatement<Values extends Record<keyof Values, string>, Result>(
  parts: SQL,
  result: SQL,
): (transaction: UserTransaction, values: Values) => Promise<Result> {
  const { sql: text, params } = compileSql(
    sql`with ${parts} select case when ${isSameTransaction} then (${result})::text end as result`,
  );
  return async ({ query, id }, values) => {
    const json = await resultOf(
      query,
      text,
      fillPlaceholders(params, { ...values, transactionId: id }) as string[],
    );
    if (json !== null) return JSON.parse(json);
    throw new MillraceError(
      "BAD_INPUT",
      "This is no open transaction, but a pool, a connection without BEGIN or a transaction that has ended. Nothing was written.",
    );
  };
}
