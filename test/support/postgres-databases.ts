import { randomUUID } from "node:crypto";
import { query } from "./postgres-cluster.js";

const created: string[] = [];

export async function createOnPostgres(serverUrl: string) {
  const name = `millrace_test_${randomUUID().replaceAll("-", "")}`;
  await query(serverUrl, `create database ${name} template template0 encoding 'UTF8'`);
  created.push(name);
  const url = new URL(serverUrl);
  url.pathname = name;
  return url.href;
}

/** Drops the databases of a test file that has ended. A private cluster goes as a whole instead. */
export async function dropDatabases() {
  const serverUrl = process.env.TEST_DATABASE_URL;
  for (const name of created.splice(0))
    if (serverUrl) await query(serverUrl, `drop database ${name} with (force)`);
}
