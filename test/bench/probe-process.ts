import type { Probe } from "./probe.js";

const { module, name, parameters }: Probe = JSON.parse(process.argv[2] as string);
process.on("disconnect", () => process.exit());
process.send?.(await (await import(`./workloads/${module}.js`))[name](parameters));
