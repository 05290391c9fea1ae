import type { ReactNode } from "react";
import { links } from "../app/routes.js";

/** An id where the engine's messages name an execution. Other ids may be a user's own. */
const EXECUTION_ID = /(?<=" \(|[Ee]xecution,? |, as |parent, )([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})/;

/** A message in which each execution that it names is a link. */
export function LinkedText({ text }: { text: string }): ReactNode {
  return text.split(EXECUTION_ID).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <a key={index} href={links.execution(part)}>
        {part}
      </a>
    ),
  );
}
