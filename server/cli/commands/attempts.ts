import { quote } from "../../../sdk/format/problem.js";
import { nodeWithFailedMessages } from "../remote/failed.js";
import { firstItems } from "../remote/first-items.js";
import { type TargetFlags, withExecution } from "../remote/target.js";
import { formatAttempt } from "../terminal/attempts.js";
import { printListing } from "../terminal/listing.js";
import { oneLine } from "../terminal/output.js";

export interface AttemptsFlags extends TargetFlags {
  readonly limit: number;
}

export function attempts(target: string, node: string | undefined, flags: AttemptsFlags): Promise<void> {
  return withExecution(target, flags, async (execution) => {
    const nodeId =
      node ??
      (await execution.summary()).error?.nodeId ??
      (await nodeWithFailedMessages(execution, "attempts"));
    await printListing(
      {
        ...(await firstItems(flags.limit, (page) => execution.attempts(nodeId, page))),
        noun: `failed attempts of ${oneLine(quote(nodeId))}`,
        first: "oldest",
        format: (items) => items.map(formatAttempt).join("\n\n"),
      },
      flags.json,
    );
  });
}
