import type { Logger } from "../nodes/behaviour.js";
import { requireCurrentFormat } from "../store/migrate.js";
import { type DatabaseLocation, openDatabase } from "../store/open.js";
import { forCaller } from "./base/errors.js";
import { checkDeploy } from "./moves/check-deploy.js";
import type { DeployChecker } from "./moves/check-workflows.js";
import { settingsOf } from "./options.js";
import { createParts } from "./parts.js";

/** Opens a database only to check a deploy against it. It takes no lease, migrates nothing and runs nothing. */
export async function openChecker(
  location: DatabaseLocation,
  logger: Logger,
): Promise<DeployChecker & { close(): Promise<void> }> {
  const connection = await openDatabase(location, requireCurrentFormat);
  const parts = createParts(connection, settingsOf({ worker: false }), logger);
  return {
    checkDeploy: (workflows, after) =>
      checkDeploy(parts, workflows, after).catch((error: unknown) => Promise.reject(forCaller(error))),
    close: () => connection.close(),
  };
}
