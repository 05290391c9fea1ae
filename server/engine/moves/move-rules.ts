import type { Link, PlanNode } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import { hasOrderedInputs, isGeneratedDiscard, isLoop, isPassThrough } from "../../nodes/changes.js";
import { signalOf } from "../catalog/compiled-workflow.js";
import { hasFailed } from "../journal/head.js";
import type { Placement } from "./placement.js";

// Each rule returns the end of a sentence about a node, if that node stands in the way of a move.

const mayComeAndGo = (node: PlanNode): boolean => isPassThrough(node) || isGeneratedDiscard(node);

/** What no move can do, because work would be lost, repeated or misread. */
function impossibleForNew(placement: Placement, node: PlanNode): string | undefined {
  const { match, progress } = placement;
  const former = match.formers.get(node);
  const kept = placement.kept.get(node);
  const lacksMarkers = (link: Link): boolean => {
    const splitter = placement.kept.get(link.source);
    const hasSplit = splitter ? progress.headOf(splitter).cursor > 0 : placement.passed.has(link.source);
    return link.pairing && hasSplit && !splitter?.outputs.some(({ pairing }) => pairing);
  };
  if (!placement.passed.has(node) && node.inputs.some(lacksMarkers))
    return "would gather items that were split without it";
  if (placement.rerun.has(node)) return undefined;
  if (former && progress.isReached(former) !== placement.isReached(node))
    return progress.isReached(former)
      ? "has been reached, and would now be ahead of it"
      : "has not run yet, and would now be behind it";
  const combines = match.to.behaviourOf(node).kind === "collector";
  if (!kept)
    return placement.passed.has(node) && combines && !placement.hasAllInput(node)
      ? "is new, and would combine only some of its messages"
      : undefined;
  const head = progress.headOf(kept);
  if (head.end && !hasFailed(head))
    return placement.hasAllInput(node) ? undefined : "has ended, and could now be sent more messages";
  if (kept.type !== node.type) return `was ${kept.type}, and is now ${node.type}`;
  if (signalOf(match.from, kept)?.name !== signalOf(match.to, node)?.name)
    return "now waits for another signal";
  if (!progress.hasWork(kept)) return undefined;
  // These keep state that depends on their options and inputs.
  return (combines || isLoop(node)) && progress.isBehind(kept)
    ? differenceIn(placement, node, kept, combines)
    : undefined;
}

function differenceIn(
  placement: Placement,
  node: PlanNode,
  former: PlanNode,
  checksInputs = true,
): string | undefined {
  if (former.type !== node.type) return `was ${former.type}, and is now ${node.type}`;
  const option = placement.match.changedOptions.get(node);
  if (option) return `has been reached, and its option ${quote(option)} has changed`;
  if (!checksInputs) return undefined;
  const groups = hasOrderedInputs(node)
    ? node.inputs.map((link, place): [Link[], Link[]] => [former.inputs.slice(place, place + 1), [link]])
    : [[former.inputs, node.inputs] as const];
  return groups.every(([before, after]) => hasSameSenders(placement, before, after))
    ? undefined
    : "has been reached, and its incoming edges have changed";
}

/** A port that has emitted nothing may be added. */
function hasSameSenders(placement: Placement, before: readonly Link[], after: readonly Link[]): boolean {
  const { match } = placement;
  if (
    before.length === after.length &&
    after.every((link, place) => match.formerLinks.get(link) === before[place])
  )
    return true;
  const [old, now] = [match.sendersOf(before), match.sendersOf(after)];
  return (
    [...old].every(([key, { paths }]) => paths <= (now.get(key)?.paths ?? 0)) &&
    [...now].every(([key, sender]) => sender.paths === old.get(key)?.paths || !placement.hasEmitted(sender))
  );
}

function impossibleForOld({ progress }: Placement, old: PlanNode): string | undefined {
  if (!progress.isBehind(old) || isGeneratedDiscard(old)) return undefined;
  if (progress.hasWork(old)) return "has unfinished work, and the new graph does not have it";
  return old.givesResults ? "has given results, and the new graph does not have it" : undefined;
}

/** What only an upgrade by hand may do. */
function unsafeForNew(placement: Placement, node: PlanNode): string | undefined {
  const { match, progress } = placement;
  const kept = placement.kept.get(node);
  if (!kept)
    return placement.passed.has(node) && !mayComeAndGo(node) ? "is new, and would be behind it" : undefined;
  const decisions = signalOf(match.to, node)?.decisions?.map((decision) => decision.toLowerCase());
  if (
    decisions &&
    progress
      .inboxOf(kept)
      .some(({ content }) => content && !decisions.includes(content.decision.toLowerCase()))
  )
    return "has been sent a decision that it no longer allows";
  return progress.isBehind(kept) ? differenceIn(placement, node, kept) : undefined;
}

function unsafeForOld({ progress }: Placement, old: PlanNode): string | undefined {
  if (progress.inboxOf(old).length > 0)
    return "has been sent a signal, and the new graph does not have that wait";
  if (!progress.isBehind(old)) return undefined;
  // A JOIN asks the nodes before it which messages they set aside.
  return mayComeAndGo(old) && progress.headOf(old).setAsideFrom === undefined
    ? undefined
    : "has been reached, and the new graph does not have it";
}

/** Why an execution cannot move, as a sentence that names the first node in the way. Undefined if it can. */
export function obstacleTo(placement: Placement, byHand: boolean): string | undefined {
  const { to, successors } = placement.match;
  const superseded = placement.superseded();
  for (const old of placement.retired()) {
    const obstacle = superseded.has(old)
      ? undefined
      : (impossibleForOld(placement, old) ?? (byHand ? undefined : unsafeForOld(placement, old)));
    if (!obstacle) continue;
    const others = to.plan.order.filter((node) => !placement.match.formers.has(node));
    const mayBeRenamed = !successors.has(old) && others.some(({ type }) => type === old.type);
    return `Node ${quote(old.id)} ${obstacle}.${mayBeRenamed ? " If it was renamed, say so with the workflow option renamed." : ""}`;
  }
  for (const node of to.plan.order) {
    const obstacle =
      impossibleForNew(placement, node) ?? (byHand ? undefined : unsafeForNew(placement, node));
    if (obstacle) return `Node ${quote(node.id)} ${obstacle}.`;
  }
  return undefined;
}
