import type { OpenDatabase } from "./database.js";
import { describeDatabaseError, withoutParameters } from "./database-error.js";
import { migrate } from "./migrate.js";

export interface DatabaseLocation {
  readonly databaseUrl?: string;
  readonly dataDir?: string;
}

/** Each driver is loaded only if it is used. */
async function driverFor(
  { databaseUrl, dataDir = ".millrace" }: DatabaseLocation,
  onlyReads: boolean,
): Promise<{ description: string; open(): Promise<OpenDatabase> }> {
  if (databaseUrl) {
    const { describeUrl, openPostgres } = await import("./open-postgres.js");
    return { description: describeUrl(databaseUrl), open: () => openPostgres(databaseUrl, onlyReads) };
  }
  const { describeFolder, openEmbedded } = await import("./open-embedded.js");
  return { description: describeFolder(dataDir), open: () => openEmbedded(dataDir) };
}

/** Opens the database and brings its schema up to date. A caller that only reads passes its own `prepare` instead. */
export async function openDatabase(
  location: DatabaseLocation,
  prepare: (database: OpenDatabase) => Promise<void> = migrate,
): Promise<OpenDatabase> {
  const driver = await driverFor(location, prepare !== migrate);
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
