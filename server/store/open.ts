import type { OpenDatabase } from "./database.js";
import { describeDatabaseError, withoutParameters } from "./database-error.js";
import { migrate } from "./migrate.js";

export interface DatabaseLocation {
  readonly databaseUrl?: string;
  readonly dataDir?: string;
}

/** Each driver is loaded only if it is used. */
async function driverFor({
  databaseUrl,
  dataDir = ".millrace",
}: DatabaseLocation): Promise<{ description: string; open(): Promise<OpenDatabase> }> {
  if (databaseUrl) {
    const { describeUrl, openPostgres } = await import("./open-postgres.js");
    return { description: describeUrl(databaseUrl), open: () => openPostgres(databaseUrl) };
  }
  const { describeFolder, openEmbedded } = await import("./open-embedded.js");
  return { description: describeFolder(dataDir), open: () => openEmbedded(dataDir) };
}

/** Opens the database and, unless `prepare` does otherwise, brings its schema up to date. */
export async function openDatabase(
  location: DatabaseLocation,
  prepare: (database: OpenDatabase) => Promise<void> = migrate,
): Promise<OpenDatabase> {
  const driver = await driverFor(location);
  let database: OpenDatabase | undefined;
  try {
    database = await driver.open();
    await prepare(database);
    return database;
  } catch (error) {
    await database?.close();
    throw new Error(`Cannot open ${driver.description}: ${describeDatabaseError(error)}`, {
      cause: withoutParameters(error),
    });
  }
}
