import postgres from "postgres";

/** What `work` gives, and by how many bytes it makes the database grow, indexes included. */
export async function withGrowth<Result>(databaseUrl: string, work: () => Promise<Result>) {
  const sql = postgres(databaseUrl, { max: 1 });
  const size = async () => Number((await sql`select pg_database_size(current_database()) as size`)[0]?.size);
  const before = await size();
  const result = await work();
  const bytes = (await size()) - before;
  await sql.end();
  return { result, bytes };
}
