import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createClient } from "millrace/client";
import { expect } from "vitest";
import { databaseFlags, spawnCli, startServer } from "../../support/cli.js";
import { scratchPath } from "../../support/databases.js";
import { eventually } from "../../support/engines.js";
import { readEffects } from "./effects.js";
import { gatePath, readLedger } from "./ledger.js";

const WORKFLOWS = fileURLToPath(new URL("workflows.ts", import.meta.url));

export type Deployment = ReturnType<typeof deploymentOn>;
export type Server = Awaited<ReturnType<Deployment["serve"]>>;

/** Servers on one database, and the world outside it that their steps act on. */
export function deploymentOn(location: Parameters<typeof databaseFlags>[0]) {
  const ledger = scratchPath();
  const callsOf = (run: { id: string }) => readLedger(ledger).filter((entry) => entry.executionId === run.id);
  const stepsOf = (run: { id: string }) => callsOf(run).map(({ nodeId }) => nodeId);
  const held = (run: { id: string }) => eventually(() => expect(stepsOf(run)).toContain("hold"));
  const argsWith = (flags: string[]) => [WORKFLOWS, ...databaseFlags(location), ...flags];
  return {
    callsOf,
    stepsOf,
    held,
    effects: () => readEffects(ledger),
    open: (gate: string) => writeFileSync(gatePath(ledger, gate), ""),

    /** For a server that may not live to say that it is ready. */
    spawn: (flags: string[]) =>
      spawnCli(["serve", "--port", "0", ...argsWith(flags)], { env: { LEDGER: ledger } }),

    async serve(flags: string[] = [], release = 1) {
      const server = await startServer(argsWith(flags), {
        env: { LEDGER: ledger, RELEASE: String(release) },
      });
      const client = createClient({ url: `${server.url}/graphql` });
      /** Starts a workflow and waits until its step is at work behind `gate`. */
      async function startHeld(workflowId: string, gate: string) {
        const run = await client.start(workflowId, { gate });
        await held(run);
        return run;
      }
      return { ...server, client, startHeld };
    },
  };
}
