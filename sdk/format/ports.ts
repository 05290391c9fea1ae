import { isRecord } from "./json.js";
import type { NodeType, Written } from "./node-types/node-type.js";
import { ERROR_PORT, EVERY_PORT, type Ports, SPLIT_PORT } from "./plan.js";

export function routesErrors({ engine }: Written): boolean {
  return isRecord(engine) && engine.onError === "ROUTE";
}

export function portsOf(type: NodeType, config: Written): Ports {
  const { named, diverted = [], setAside = [], mustBeWired = [], open = false } = type.ports(config);
  const aside = routesErrors(config) ? [...setAside, ERROR_PORT] : setAside;
  return {
    all: names([...named, ...diverted, ...aside]),
    diverted: names(diverted.filter((port) => !named.includes(port) && !aside.includes(port))),
    setAside: names(aside),
    mustBeWired: names(mustBeWired),
    open,
  };
}

function names(ports: readonly unknown[]): Set<string> {
  return new Set(ports.filter((port) => typeof port === "string"));
}

/** Whether edges with these `sourcePort`s, taken together, carry a port. */
export function carrier(ports: readonly string[], setAside: Iterable<string>): (port: string) => boolean {
  const sourcePorts = new Set(ports);
  if (!sourcePorts.has(EVERY_PORT)) return (port) => sourcePorts.has(port);
  const skipped = new Set([SPLIT_PORT, ...[...setAside].filter((port) => !sourcePorts.has(port))]);
  return (port) => !skipped.has(port);
}
