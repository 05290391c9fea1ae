import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import postgres from "postgres";
import { startCluster } from "../support/postgres-cluster.js";
import { median } from "./measuring.js";

const PEER = fileURLToPath(new URL("./peer", import.meta.url));

export function installPeer() {
  if (existsSync(path.join(PEER, "node_modules"))) return;
  execFileSync("npm", ["ci", "--no-audit", "--no-fund"], {
    cwd: PEER,
    stdio: ["ignore", "ignore", "inherit"],
  });
}

/** A private PostgreSQL with its default settings, which both contenders use in turn. */
export async function createSetting(rounds: number) {
  const cluster = await startCluster({ max_connections: 100 });
  const admin = postgres(cluster.url, { max: 1, onnotice: () => {}, idle_timeout: 1 });
  const [about] = await admin`select current_setting('server_version') as version,
    current_setting('fsync') = 'on' and current_setting('synchronous_commit') = 'on' as durable`;
  if (!about?.durable) throw new Error("The benchmark needs fsync and synchronous_commit on.");
  let made = 0;
  return {
    cluster,
    version: about.version as string,
    /** Runs `work` on an empty database. */
    async withDatabase<Result>(
      work: (location: { databaseUrl: string; dataDir: string }) => Promise<Result>,
    ) {
      const name = `bench_${++made}`;
      await admin.unsafe(`create database ${name}`);
      await admin`checkpoint`;
      try {
        return await work({
          databaseUrl: cluster.url.replace(/postgres$/, name),
          dataDir: path.join(cluster.folder, name),
        });
      } finally {
        await admin.unsafe(`drop database ${name} with (force)`);
      }
    },
    /** Runs the measurements in turn, round after round, and gives the median of each. */
    async medians<const Measures extends readonly (() => Promise<number>)[]>(...measures: Measures) {
      const values = measures.map((): number[] => []);
      for (let round = 0; round < rounds; round++) {
        for (const [index, measure] of measures.entries()) values[index]?.push(await measure());
      }
      return values.map(median) as { [Index in keyof Measures]: number };
    },
    /** The same for one measurement that gives several figures. */
    async medianFields<Figures extends Record<string, number>>(measure: () => Promise<Figures>) {
      const all: Figures[] = [];
      for (let round = 0; round < rounds; round++) all.push(await measure());
      const fields = Object.keys(all[0] ?? {}).map((field) => [
        field,
        median(all.map((each) => each[field] as number)),
      ]);
      return Object.fromEntries(fields) as Figures;
    },
    async remove() {
      await admin.end();
      await cluster.remove();
    },
  };
}

export type Setting = Awaited<ReturnType<typeof createSetting>>;
