import { type RunningServer, type ServeOptions, serve } from "millrace/server";
import { afterAll, beforeAll } from "vitest";
import { embedded } from "../support/databases.js";

/** One server on a free port, for all the tests of a file. It can be used once they have begun. */
export function useServer(options: ServeOptions) {
  const log: string[] = [];
  const note = (fields: object, message: string) => void log.push(JSON.stringify({ ...fields, message }));
  const server = { log } as RunningServer & { log: string[] };
  beforeAll(async () => {
    const logger = { debug: note, info: note, warn: note, error: note };
    Object.assign(server, await serve({ port: 0, logger, ...(await embedded.create()), ...options }));
  });
  afterAll(() => server.close());
  return server;
}
