import type { DeployedWorkflow } from "millrace/client";
import { isRecord } from "../../../sdk/format/json.js";
import { DEFAULT_PORT, EVERY_PORT } from "../../../sdk/format/plan.js";
import { matchNodeIds } from "../../../sdk/format/renames.js";

type Definition = DeployedWorkflow["definition"];

export interface GraphChange {
  readonly kind: "Added" | "Removed" | "Renamed" | "Changed";
  readonly subject: string;
  /** The node of the earlier graph that it is about. */
  readonly nodeId?: string;
}

/** The same for values that differ only in the order of their keys, or in the names of their functions. */
function essenceOf(value: unknown): string {
  return JSON.stringify(value, (key, part) =>
    key === "$fn"
      ? ""
      : isRecord(part)
        ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
        : part,
  );
}

function changedKeys(from: object, to: object): string[] {
  const keys = new Set([...Object.keys(from), ...Object.keys(to)]);
  return [...keys].filter((key) => essenceOf(Reflect.get(from, key)) !== essenceOf(Reflect.get(to, key)));
}

function edgeNames({ edges }: Definition, nameOf = (id: string): string => id): string[] {
  return edges.map(({ source, target, sourcePort = EVERY_PORT }) => {
    const port = sourcePort === EVERY_PORT || sourcePort === DEFAULT_PORT ? "" : ` (${sourcePort})`;
    return `edge “${nameOf(source)}”${port} → “${nameOf(target)}”`;
  });
}

function settingsOf({ definition, inputSchema, signalSchemas }: DeployedWorkflow): object {
  const { nodes: _, edges: __, renamed: ___, description: ____, revision = 1, ...settings } = definition;
  return { ...settings, revision, "input schema": inputSchema, "signal schemas": signalSchemas };
}

/** What a later version of a workflow has changed, as far as its definition tells. Functions are not compared. */
export function* changesBetween(
  earlier: DeployedWorkflow,
  later: DeployedWorkflow,
): Generator<GraphChange, void> {
  const [from, to] = [earlier.definition, later.definition];
  const earlierIds = matchNodeIds(from, to);
  const laterIds = new Map(Array.from(earlierIds, ([laterId, earlierId]) => [earlierId, laterId]));
  const laterNodes = new Map(to.nodes.map((node) => [node.nodeId, node]));

  for (const { nodeId } of to.nodes)
    if (!earlierIds.has(nodeId)) yield { kind: "Added", subject: `node “${nodeId}”` };
  for (const { nodeId, type, config } of from.nodes) {
    const subject = `node “${nodeId}”`;
    const now = laterNodes.get(laterIds.get(nodeId) ?? "");
    if (!now) {
      yield { kind: "Removed", subject, nodeId };
      continue;
    }
    if (now.nodeId !== nodeId) yield { kind: "Renamed", subject: `${subject} to “${now.nodeId}”`, nodeId };
    const keys = changedKeys({ type, ...config }, { type: now.type, ...now.config });
    if (keys.length > 0) yield { kind: "Changed", subject: `${subject}: ${keys.join(", ")}`, nodeId };
  }

  const [before, after] = [new Set(edgeNames(from, (id) => laterIds.get(id) ?? id)), new Set(edgeNames(to))];
  for (const subject of after) if (!before.has(subject)) yield { kind: "Added", subject };
  for (const subject of before) if (!after.has(subject)) yield { kind: "Removed", subject };
  for (const key of changedKeys(settingsOf(earlier), settingsOf(later)))
    yield { kind: "Changed", subject: `the workflow’s ${key}` };
}
