import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { AGAINST_PEER } from "./against-peer.js";
import { AT_SCALE, SOAK } from "./at-scale.js";
import { type Benchmark, HEADER, isMet, lineOf } from "./report.js";
import { createSetting } from "./setting.js";
import { STORED } from "./stored.js";
import { transpileProbes } from "./transpile.js";
import { WIDE } from "./wide.js";

const GROUPS: Record<string, Record<string, Benchmark>> = {
  peer: AGAINST_PEER,
  stored: STORED,
  scale: AT_SCALE,
  wide: WIDE,
  long: SOAK,
};
const USUAL = ["peer", "stored", "scale"];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" } },
});
const all: Record<string, Benchmark> = Object.assign({}, ...Object.values(GROUPS));
const names = (positionals.length > 0 ? positionals : USUAL).flatMap((name) =>
  Object.keys(GROUPS[name] ?? { [name]: null }),
);
const unknown = names.filter((name) => !all[name]);
if (unknown.length > 0) {
  const known = Object.entries(GROUPS).map(
    ([group, members]) => `  ${group}: ${Object.keys(members).join(" ")}`,
  );
  console.error(
    [`There is no workload ${unknown.join(", ")}. Name workloads or groups:`, ...known].join("\n"),
  );
  process.exit(2);
}

transpileProbes();
const setting = await createSetting(Number(values.rounds));
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => setting.remove().then(() => process.exit(1)));
try {
  const machine = `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(
    `${machine}, Node.js ${process.version}, PostgreSQL ${setting.version}, rounds: ${values.rounds}\n\n${HEADER}`,
  );
  for (const name of names) {
    for (const row of await (all[name] as Benchmark)(setting)) {
      console.log(lineOf(row));
      if (!isMet(row)) process.exitCode = 1;
    }
  }
} finally {
  await setting.remove();
}
