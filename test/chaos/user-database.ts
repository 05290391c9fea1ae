import pg from "pg";

/** Runs `work` in a transaction on a connection of its own, and commits unless it throws. */
export async function inTransaction<Result>(url: string, work: (tx: pg.Client) => Promise<Result>) {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 5000 });
  // A broken connection also fails the next statement.
  client.on("error", () => {});
  await client.connect();
  try {
    await client.query("begin");
    const result = await work(client);
    await client.query("commit");
    return result;
  } catch (error) {
    await client.query("rollback").catch(() => {});
    throw error;
  } finally {
    void client.end();
  }
}
