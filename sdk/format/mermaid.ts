import type { WorkflowDefinition } from "./definition.js";
import { nodeTypesByName } from "./node-types/index.js";
import { DEFAULT_PORT, EVERY_PORT } from "./plan.js";

/** A valid definition as a Mermaid flowchart. */
export function toMermaid({ nodes, edges }: WorkflowDefinition): string {
  // Node ids appear only inside labels, where Mermaid does not treat a word such as `end` as a keyword.
  const names = new Map(nodes.map(({ nodeId }, index) => [nodeId, `n${index}`]));
  const boxes = nodes.map(({ nodeId, type }) => {
    const label = `"${asText(nodeId)}<br/>${asText(type)}"`;
    return (
      names.get(nodeId) + (nodeTypesByName.get(type)?.role === "processor" ? `[${label}]` : `([${label}])`)
    );
  });
  const arrows = edges.map(({ source, target, sourcePort = EVERY_PORT }) => {
    const label = sourcePort === EVERY_PORT || sourcePort === DEFAULT_PORT ? "" : `|"${asText(sourcePort)}"|`;
    return `${names.get(source)} -->${label} ${names.get(target)}`;
  });
  return ["flowchart TD", ...boxes, ...arrows].join("\n  ");
}

/** Matches what Mermaid, HTML or Markdown could interpret. Mermaid reads `direction TB` as a command even in quotes. */
const MARKUP = /[^\p{L}\p{M}\p{N} _$-]|(?<![\p{L}\p{N}])[_-]|\$(?=\$)|(?<=direction) /gu;

function asText(text: string): string {
  return text.replace(MARKUP, (character) => `#${character.codePointAt(0)};`);
}
