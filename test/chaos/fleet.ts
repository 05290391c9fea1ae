import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { inject } from "vitest";
import { type CliProcess, spawnCli } from "../support/cli.js";
import { range } from "../support/engines.js";
import type { Dice } from "./dice.js";
import type { Generation } from "./generations.js";

// Longer than a busy server takes. Callers that give up sooner only add their retries to its load.
const ANSWER_WITHIN_MS = 15_000;

const isComplaint = (line: string) => line.includes('"level":"error"');

export interface Member extends CliProcess {
  url: string;
  pid: number;
  /** Its index in the fleet, which its replacement takes. */
  place: number;
  generation: Generation;
  /** Whether a fault is stopping or freezing it. */
  isTaken?: boolean;
  /** How long its place stays empty once it has gone. */
  downMs?: number;
}

/** Servers start sooner from one file of JavaScript, which they find beside the transpiled source that it imports. */
function bundleWorkflows() {
  const outfile = path.join(inject("transpiledSource"), "chaos-workflows.js");
  const entryPoints = [fileURLToPath(new URL("workflows.ts", import.meta.url))];
  buildSync({ entryPoints, outfile, bundle: true, packages: "external", format: "esm", platform: "node" });
  return outfile;
}

/** Servers that are started with one command and started again when they go, behind a load balancer. */
export function startFleet(given: {
  size: number;
  flags: string[];
  ledger: string;
  userDatabaseUrl: string;
  dice: Dice;
}) {
  const workflows = bundleWorkflows();
  const processes = new Set<CliProcess>();
  const ready = new Set<Member>();
  /** Errors that servers logged, and exits that no fault explains. */
  const complaints: string[] = [];
  /** What the next server in each place loads. */
  const generations: Generation[] = [];
  const generationsByPid = new Map<number, Generation>();
  const places: Promise<void>[] = [];
  let isStopped = false;

  async function serveOnce(place: number) {
    const generation = generations[place] as Generation;
    const cli = spawnCli(["serve", workflows, "--port", "0", "--log-level", "warn", ...given.flags], {
      env: { LEDGER: given.ledger, USER_DATABASE_URL: given.userDatabaseUrl, GENERATION: String(generation) },
    });
    const pid = cli.child.pid as number;
    processes.add(cli);
    generationsByPid.set(pid, generation);
    const greeting = await cli.waitFor(/"url":"(.*?)".*Millrace is ready/).catch(() => undefined);
    const member: Member = { ...cli, url: greeting?.[1] ?? "", pid, place, generation };
    if (greeting) ready.add(member);
    const { code, stderr } = await cli.exited;
    ready.delete(member);
    processes.delete(cli);
    complaints.push(...stderr.split("\n").filter(isComplaint));
    const foundNoDatabase =
      !greeting &&
      /^error: (Cannot open PostgreSQL|The database is unavailable|.*Free some space)/m.test(stderr);
    if (code && !foundNoDatabase) complaints.push(`A server exited with ${code}: ${stderr.slice(-2000)}`);
    return member.downMs ?? 0;
  }

  function add(generation: Generation) {
    const place = generations.push(generation) - 1;
    const serve = async () => {
      while (!isStopped) await sleep(await serveOnce(place));
    };
    places.push(serve());
  }

  for (const _ of range(given.size)) add(1);

  return {
    complaints,
    members: () => [...ready],
    add,
    generationAt: (place: number) => generations[place] as Generation,
    generationOf: (pid: number) => generationsByPid.get(pid),

    /** Whether a server of this generation is running, or will be started. */
    has: (generation: Generation) =>
      generations.includes(generation) ||
      [...processes].some(({ child }) => generationsByPid.get(child.pid as number) === generation),

    /** From now on, a server that starts in this place loads this generation. By default, in any place. */
    assign(generation: Generation, place?: number) {
      if (place === undefined) generations.fill(generation);
      else generations[place] = generation;
    },

    /** Sends each request, and each reconnection, to any server. It gives up on one that does not answer. */
    async fetch(_url: string, request: RequestInit) {
      const member = given.dice.pick([...ready]);
      if (!member) throw new Error("No server is up.");
      const silence = new AbortController();
      const timer = setTimeout(() => silence.abort(), ANSWER_WITHIN_MS);
      const signal = AbortSignal.any([silence.signal, request.signal as AbortSignal]);
      return fetch(`${member.url}/graphql`, { ...request, signal }).finally(() => clearTimeout(timer));
    },

    async stop() {
      isStopped = true;
      for (const cli of processes) void cli.stop("SIGKILL");
      await Promise.all(places);
    },
  };
}
