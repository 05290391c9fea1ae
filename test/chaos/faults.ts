import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { query } from "../support/databases.js";
import type { Deploy } from "./deploys.js";
import type { Dice } from "./dice.js";
import { LEASE_MS, POISON_LIVES, type Stage } from "./stage.js";
import { victim } from "./victim.js";

const PAST_LEASE_MS = LEASE_MS * 1.25;
// More than the time-out of an approval.
const HOUR_MS = 3_600_000;
const SKEW_MS = 1500;

interface Setting {
  deploy: Deploy;
  blockMs: number;
}

interface Fault {
  /** Faults of one lane take turns, and the lanes run side by side. */
  lane: "servers" | "database" | "steps" | "deploys";
  /** Resolves only once it is seen to have fired. */
  fire(stage: Stage, dice: Dice, setting: Setting): Promise<unknown>;
}

const outage = (manner: "refusing" | "silent"): Fault => ({
  lane: "database",
  async fire({ proxy, pause, until }) {
    await until("an outage to hit a connection", () => proxy.fail(manner, pause(PAST_LEASE_MS)));
  },
});

const lostAnswer = (statement: RegExp): Fault => ({
  lane: "database",
  fire: ({ proxy }) => proxy.loseAnswer(statement),
});

/** How often the primary's log has this text. */
const countInLog = ({ cluster }: Stage, text: string) =>
  readFileSync(`${cluster.primary().folder}/log`, "utf8").split(text).length - 1;

const deploy = (signal: "SIGTERM" | "SIGKILL"): Fault => ({
  lane: "deploys",
  fire: (_, dice, setting) => setting.deploy(dice, signal),
});

export const FAULTS = {
  "kill -9": {
    lane: "servers",
    async fire(stage, dice) {
      const member = await victim(stage, dice);
      // Its replacement finds it dead at once, unless that comes so late that a survivor does by the lease.
      member.downMs = dice.pick([0, 0, PAST_LEASE_MS]);
      await member.stop("SIGKILL");
      expect(member.child.signalCode).toBe("SIGKILL");
    },
  },

  SIGTERM: {
    lane: "servers",
    async fire(stage, dice) {
      // Poison may get there first. An exit with an error is among the fleet's complaints.
      await stage.until("a clean stop", async () => (await (await victim(stage, dice)).stop()).code === 0);
    },
  },

  "SIGSTOP past the lease": {
    lane: "servers",
    async fire(stage, dice) {
      const member = await victim(stage, dice);
      const { pid, child } = member;
      child.kill("SIGSTOP");
      const leases = () =>
        query(stage.cluster.primaryUrl(), `select from millrace.servers where pid = ${pid}`);
      await stage.until("a peer to revoke the lease", async () => (await leases()).length === 0, 250);
      // Its successors get a head start, or none.
      await stage.pause(dice.pick([0, 500]));
      child.kill("SIGCONT");
      // Its log is no proof: a server that was frozen while it registered just registers again.
      const hasNoticed = async () => child.signalCode !== null || (await leases()).length > 0;
      await stage.until("the server to take a new lease", hasNoticed, 250);
      member.isTaken = false;
    },
  },

  // Each goes to the generation that the servers do not have, so deploys and rollbacks take turns.
  "deploy or rollback by SIGTERM": deploy("SIGTERM"),
  "deploy or rollback by kill -9": deploy("SIGKILL"),

  "PostgreSQL crash": {
    lane: "database",
    async fire(stage, dice) {
      const before = countInLog(stage, "automatic recovery");
      stage.cluster.primary().crash();
      await stage.pause(dice.between(0, 1000));
      stage.cluster.primary().start();
      expect(countInLog(stage, "automatic recovery")).toBe(before + 1);
      await stage.cluster.setSynchronous(true);
    },
  },

  switchover: {
    lane: "database",
    async fire({ cluster }) {
      await cluster.switchOver();
      await cluster.setSynchronous(true);
    },
  },

  "failover after a crash": {
    lane: "database",
    async fire({ cluster, pause }, dice) {
      await cluster.crashPrimary("refusing");
      await pause(dice.pick([0, PAST_LEASE_MS]));
      await cluster.failOver();
      await cluster.replaceStandby();
    },
  },

  "full disk": {
    lane: "database",
    async fire(stage, dice) {
      const { disk, isRunning, start, url } = stage.cluster.primary();
      const before = countInLog(stage, "No space left on device");
      await stage.until("the disk to be full", () => disk?.leave(0));
      await stage.until("a write to fail", () => countInLog(stage, "No space left on device") > before);
      await stage.pause(dice.pick([500, PAST_LEASE_MS]));
      disk?.free();
      // PostgreSQL exits if it had no room for its log.
      await stage.until("PostgreSQL to run", () => (isRunning() ? query(url, "checkpoint") : start()));
      await stage.cluster.setSynchronous(true);
    },
  },

  "outage past the lease, refusing": outage("refusing"),
  "outage past the lease, silent": outage("silent"),
  "lost answer to a group commit": lostAnswer(/with fence as/),
  "lost answer to a transaction": lostAnswer(/^commit/i),
  "lost answer to a signal": lostAnswer(/with new_row as/),

  "every notification dropped": {
    lane: "database",
    fire: ({ proxy, pause }) => proxy.dropNotifications(pause(2500)),
  },

  "blocked event loop": {
    lane: "steps",
    async fire({ client, signal }, _, { blockMs }) {
      const run = await client.start("blocker", { ms: blockMs });
      expect(await run.result({ abortSignal: signal })).toBeGreaterThanOrEqual(blockMs);
    },
  },

  "clock an hour off": {
    lane: "steps",
    async fire({ client, fleet, pause, signal, until }, dice) {
      const warnings = () =>
        fleet.members().flatMap(({ output }) => output.stderr.match(/clock is 3600 s/g) ?? []);
      // Another fault may take the server before it has said so.
      await until("a server to say that its clock is wrong", async () => {
        const before = warnings().length;
        const run = await client.start("skewer", { byMs: dice.pick([-HOUR_MS, HOUR_MS]), forMs: SKEW_MS });
        await run.result({ abortSignal: signal });
        await pause(SKEW_MS);
        return warnings().length > before;
      });
    },
  },

  "step that kills its process": {
    lane: "steps",
    async fire({ client, until }) {
      let run = await client.start("poison");
      for (let life = 1; life < POISON_LIVES; life++) {
        run = client.get(
          await until("poison to be resumed", async () => (await run.summary()).continuedAsId ?? false),
        );
      }
      await until("poison to be aborted", async () => (await run.status()) === "ABORTED");
    },
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

/** So many of each fault, spread over about `ms`. */
export interface Act {
  ms: number;
  faults: Partial<Record<FaultName, number>>;
}

/** A full disk takes the right to mount a file system. */
export const possibleFaults = ({ cluster }: Stage) =>
  Object.keys(FAULTS).filter((name) => name !== "full disk" || cluster.primary().disk) as FaultName[];

/** Plays an act, and adds each fault to `fired` when it has. */
export async function play(stage: Stage, act: Act, setting: Setting, fired: FaultName[]) {
  const began = Date.now();
  const all = possibleFaults(stage).flatMap((name): FaultName[] => Array(act.faults[name] ?? 0).fill(name));
  const lanes = new Set(all.map((name) => FAULTS[name].lane));
  const playLane = async (lane: Fault["lane"]) => {
    const dice = stage.dice(`${lane} ${JSON.stringify(act)}`);
    const names = dice.shuffle(all.filter((name) => FAULTS[name].lane === lane));
    for (const [index, name] of names.entries()) {
      const due = began + (index / names.length) * act.ms;
      await stage.pause(Math.max(0, due - Date.now()) + dice.between(0, 700));
      const fault: Fault = FAULTS[name];
      await fault.fire(stage, stage.dice(`${lane} ${act.ms} ${index}`), setting);
      fired.push(name);
    }
  };
  await Promise.all([...lanes].map(playLane));
}
