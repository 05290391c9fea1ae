import type { InboxRow } from "../../store/inbox.js";
import type { RefusalEvent } from "./entries.js";

/** The event for an inbox row of the kind "refusal". */
export function refusalEventOf({ name, content }: Pick<InboxRow, "name" | "content">): RefusalEvent {
  return {
    type: "SignalRefused",
    name: String(name),
    code: String(content?.decision),
    reason: String(content?.data),
  };
}
