import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { OpenDatabase } from "./database.js";
import { describeDatabaseError, withoutParameters } from "./database-error.js";
import { describeUrl } from "./driver-url.js";
import { migrate } from "./migrate.js";

export interface DatabaseLocation {
  readonly databaseUrl?: string;
  readonly dataDir?: string;
}

const DEFAULT_FOLDER = ".millrace";

/** In production a missing URL is more likely a mistake, and the folder may be gone with the next deploy. */
function defaultFolder(): string {
  if (process.env.NODE_ENV !== "production" || existsSync(DEFAULT_FOLDER)) return DEFAULT_FOLDER;
  throw new Error(
    "No database is given, and NODE_ENV is production. Give PostgreSQL's URL with DATABASE_URL or --database-url " +
      "(in code, databaseUrl). To use the embedded database, name its folder with --data-dir (in code, dataDir).",
  );
}

type EmbeddedDriver = typeof import("./open-embedded.js");

/** It needs WebAssembly files and a native addon, so it is imported in a way that bundlers do not follow. */
function importUnbundled(file: string): Promise<EmbeddedDriver> {
  return import(/* webpackIgnore: true */ /* turbopackIgnore: true */ /* @vite-ignore */ file);
}

/** The driver of the package that is installed in the folder of `path`, or in a folder above it. */
function installedDriver(path: string): string | undefined {
  try {
    // Bundlers would rewrite an imported `createRequire`.
    const packages = process.getBuiltinModule("node:module").createRequire(path);
    const driver = new URL(
      "dist/chunks/open-embedded.js",
      pathToFileURL(packages.resolve("millrace/package.json")),
    );
    return existsSync(driver) ? driver.href : undefined;
  } catch {
    return undefined;
  }
}

async function importEmbedded(): Promise<EmbeddedDriver> {
  try {
    return await importUnbundled("./open-embedded.js");
  } catch (cause) {
    // Only this error says where the bundle is. Bundlers replace or remove `import.meta.url`.
    const besideBundle = /Cannot find module '(.*?open-embedded\.js)'/.exec(String(cause))?.[1];
    if (besideBundle === undefined) throw cause;
    const driver = installedDriver(besideBundle);
    if (driver) return importUnbundled(driver);
    throw new Error(
      "The embedded database cannot be bundled. Give a databaseUrl, or install the millrace package beside the bundle.",
      { cause },
    );
  }
}

/** Each driver is loaded only if it is used. */
async function driverFor(
  { databaseUrl, dataDir }: DatabaseLocation,
  onlyReads: boolean,
): Promise<{ description: string; open(): Promise<OpenDatabase> }> {
  if (databaseUrl) {
    const { openPostgres } = await import("./open-postgres.js");
    return { description: describeUrl(databaseUrl), open: () => openPostgres(databaseUrl, onlyReads) };
  }
  const folder = dataDir ?? defaultFolder();
  const { describeFolder, openEmbedded } = await importEmbedded();
  return { description: describeFolder(folder), open: () => openEmbedded(folder) };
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
