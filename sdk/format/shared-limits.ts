import type { Problem, WorkflowDefinition } from "./definition.js";
import { layersOf } from "./graph.js";
import { nodeTypesByName } from "./node-types/index.js";
import type { SharedLimit } from "./node-types/shared-limit.js";
import { quote } from "./problem.js";

/** The part of a shared limit that all its nodes must declare alike. Each node may have its own `key`. */
export type LimitRule = Omit<SharedLimit, "key">;

interface Declaration {
  readonly workflowId: string;
  readonly nodeId: string;
  readonly rule: LimitRule;
}

function declarationsIn({ workflowId, nodes }: WorkflowDefinition): Declaration[] {
  return nodes.flatMap(({ nodeId, type, config = {} }) =>
    [...layersOf(nodeTypesByName.get(type), config)].flatMap((layer) => {
      const limit = layer.config.limit as SharedLimit | undefined;
      return limit ? [{ workflowId, nodeId, rule: ruleOf(limit) }] : [];
    }),
  );
}

export function ruleOf({ name, rate, concurrency }: SharedLimit): LimitRule {
  return { name, rate: rate && { max: rate.max, perMs: rate.perMs }, concurrency };
}

/** Describes the rate and concurrency. Two rules are equal if their descriptions are. */
export function describeRule({ rate, concurrency }: LimitRule): string {
  const parts = [rate && `${rate.max} in ${rate.perMs} ms`, concurrency && `${concurrency} at once`];
  return parts.filter(Boolean).join(" and ");
}

/** The shared limits of a valid definition. */
export function limitRulesOf(definition: WorkflowDefinition): LimitRule[] {
  return [...new Map(declarationsIn(definition).map(({ rule }) => [rule.name, rule])).values()];
}

/** Finds the nodes that declare a limit in another way than the first with its name. Their options must be valid. */
export function findLimitClashes(definitions: readonly WorkflowDefinition[]): Problem[] {
  const firsts = new Map<string, Declaration>();
  return definitions.flatMap(declarationsIn).flatMap((declaration) => {
    const { workflowId, nodeId, rule } = declaration;
    const first = firsts.get(rule.name) ?? declaration;
    firsts.set(rule.name, first);
    if (describeRule(first.rule) === describeRule(rule)) return [];
    const other = `node ${quote(first.nodeId)} of workflow ${quote(first.workflowId)}`;
    const message = `${quote(rule.name)} is ${describeRule(rule)} in workflow ${quote(workflowId)}, but ${describeRule(first.rule)} at ${other}; declare it in one way`;
    return [{ nodeId, path: "config.limit", message }];
  });
}
