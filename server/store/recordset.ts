import { getTableColumns, type SQL, sql } from "drizzle-orm";
import { toSnakeCase } from "drizzle-orm/casing";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import { param } from "./database.js";

export interface Recordset<Row> {
  /** The column names, for an `insert`. */
  readonly columns: SQL;
  /** A relation of those columns, named like its parameter. */
  readonly rows: SQL;
  /** The columns of `rows` as a select list, with other expressions in place of some. */
  selecting(replacements: Partial<Record<keyof Row, SQL>>): SQL;
  encode(rows: readonly Row[]): string;
}

/** Sends any number of rows as the one parameter `name`, so that the statement's text never changes. */
export function recordset<Table extends PgTable, Key extends keyof Table["$inferSelect"] & string>(
  name: string,
  table: Table,
  keys: readonly Key[],
): Recordset<Pick<Table["$inferSelect"], Key>> {
  const all: Record<string, PgColumn> = getTableColumns(table);
  const fields = keys.map((key) => ({ key, name: toSnakeCase(key), column: all[key] as PgColumn }));
  const declared = fields.map((field) => `${field.name} ${field.column.getSQLType()}`).join(", ");
  return {
    columns: sql.raw(fields.map((field) => field.name).join(", ")),
    rows: sql`json_to_recordset(${param(name)}::text::json) as ${sql.raw(`${name}(${declared})`)}`,
    selecting: (replacements) =>
      sql.join(
        fields.map((field) => replacements[field.key] ?? sql.raw(`${name}.${field.name}`)),
        sql`, `,
      ),
    encode: (rows) =>
      JSON.stringify(
        rows.map((row) => {
          const record: Record<string, unknown> = {};
          for (const field of fields) {
            const value = row[field.key];
            if (value !== null) record[field.name] = field.column.mapToDriverValue(value);
          }
          return record;
        }),
      ),
  };
}

export type RowOf<Set> = Set extends Recordset<infer Row> ? Row : never;
