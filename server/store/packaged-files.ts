// `build.ts` puts these values in place of this module, so that the package still works once an application has bundled it.
import { fileURLToPath } from "node:url";
import { type MigrationMeta, readMigrationFiles } from "drizzle-orm/migrator";

export const MIGRATIONS: readonly MigrationMeta[] = readMigrationFiles({
  migrationsFolder: fileURLToPath(new URL("./migrations", import.meta.url)),
});

/** A script that runs `lease-thread.js`. */
export const LEASE_THREAD: string = `import(${JSON.stringify(new URL("./lease-thread.js", import.meta.url))})`;
