import type { Link, PlanNode } from "../../../sdk/format/plan.js";
import { quote } from "../../../sdk/format/problem.js";
import { inputsByField, isGeneratedDiscard, isLoop, isPassThrough } from "../../nodes/changes.js";
import { haveSameNames, nameOfSignal, signalOf } from "../catalog/compiled-workflow.js";
import { hasFailed } from "../journal/head.js";
import { findUnreplayable } from "../journal/replay.js";
import type { Placement } from "./placement.js";

/** Returns the end of a sentence about the node, if that stands in the way of a move. */
type Rule = (placement: Placement, node: PlanNode) => string | false | undefined;

/** A rule for a node of the new graph that goes on with the journal of `old`. */
function ifKept(rule: (placement: Placement, node: PlanNode, old: PlanNode) => ReturnType<Rule>): Rule {
  return (placement, node) => {
    const old = placement.kept.get(node);
    return old && rule(placement, node, old);
  };
}

const mayComeAndGo = (node: PlanNode): boolean => isPassThrough(node) || isGeneratedDiscard(node);

// The rules for nodes of the old graph that are retired.

const losesWork: Rule = ({ progress }, old) =>
  progress.isBehind(old) &&
  progress.hasWork(old) &&
  !isGeneratedDiscard(old) &&
  "has unfinished work, and the new graph does not have it";

const losesResults: Rule = ({ progress }, old) =>
  progress.isBehind(old) && old.givesResults && "has given results, and the new graph does not have it";

/** A wait that merely begins anew is given its early signals, and one that has ended well would never have used them. */
const losesSignals: Rule = ({ match, progress }, old) => {
  const successor = match.successors.get(old);
  const head = progress.headOf(old);
  const [before, after] = [signalOf(match.from, old), successor && signalOf(match.to, successor)];
  const mayBeTaken = !head.end || hasFailed(head) || match.from.continuingNodes.length > 0;
  const isLost = progress
    .inboxOf(old)
    .some(
      (row) => (mayBeTaken || row.anyNode) && !(before && after?.names.includes(nameOfSignal(row, before))),
    );
  return isLost && "has been sent a signal, and the new graph does not have that wait";
};

/** A tap that has set a message aside cannot be removed, because a JOIN reads its rows to learn which message that was. */
const isRemovedBehind: Rule = ({ progress }, old) =>
  progress.isBehind(old) &&
  !(mayComeAndGo(old) && progress.headOf(old).setAsideFrom === undefined) &&
  "has been reached, and the new graph does not have it";

// The rule for all nodes of the old graph.

const losesUndo: Rule = ({ match, progress }, old) =>
  old.undo &&
  progress.isBehind(old) &&
  (!old.passed || progress.lastOf(old).position > 0) &&
  !match.successors.get(old)?.undo &&
  `may have work to undo, and the new graph does not have ${match.successors.has(old) ? "its undo" : "it"}`;

// The rules for nodes of the new graph.

/** A SPLITTER marks its items only if it has a GATHER. */
const lacksSplitMarkers: Rule = ({ kept, passed, progress }, node) => {
  const isUnmarked = ({ source, pairing }: Link): boolean => {
    const splitter = kept.get(source);
    const hasSplit = splitter ? progress.headOf(splitter).cursor > 0 : passed.has(source);
    return pairing && hasSplit && !splitter?.outputs.some((link) => link.pairing);
  };
  return !passed.has(node) && node.inputs.some(isUnmarked) && "would gather items that were split without it";
};

const changesSides: Rule = (placement, node) => {
  const old = placement.match.formers.get(node);
  if (!old || placement.rerun.has(node) || placement.progress.isReached(old) === placement.isReached(node))
    return false;
  return placement.isReached(node)
    ? "has not run yet, and would now be behind it"
    : "has been reached, and would now be ahead of it";
};

const combinesTooLate: Rule = (placement, node) =>
  placement.passed.has(node) &&
  placement.combines(node) &&
  !placement.hasAllInput(node) &&
  "is new, and would combine only some of its messages";

const hasEndedTooSoon = ifKept((placement, node, old) => {
  const head = placement.progress.headOf(old);
  return (
    head.end &&
    !hasFailed(head) &&
    !placement.hasAllInput(node) &&
    "has ended, and could now be sent more messages"
  );
});

const changesType = ifKept(
  (_, node, old) => old.type !== node.type && `was ${old.type}, and is now ${node.type}`,
);

const changesOptions = ifKept(({ match, progress }, node, old) => {
  const option = progress.isBehind(old) && match.changedOptions.get(node);
  return option && `has been reached, and its option ${quote(option)} has changed`;
});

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

const changesInputs = ifKept((placement, node, old) => {
  if (!placement.progress.isBehind(old)) return false;
  const [before = [], after] = [inputsByField(old), inputsByField(node)];
  const isSame = after
    ? after.every((link, field) => hasSameSenders(placement, before.slice(field, field + 1), [link]))
    : hasSameSenders(placement, old.inputs, node.inputs);
  return !isSame && "has been reached, and its incoming edges have changed";
});

/** A JOIN's notes name each part of a message by the place of its input. */
const reordersJoin = ifKept((placement, node, old) => {
  const [before = [], after] = [inputsByField(old), inputsByField(node)];
  const isReordered = after?.some(
    (link, field) => node.inputs.indexOf(link) !== old.inputs.indexOf(before[field] as Link),
  );
  return (
    isReordered &&
    placement.progress.headOf(old).notesFrom !== undefined &&
    "is joining a message, and its incoming edges are now in another order"
  );
});

/** A node that is not done keeps state that only a node of its kind can read. */
const misreadsState = ifKept((placement, node, old) => {
  const { match, progress } = placement;
  const head = progress.headOf(old);
  if (head.end && !hasFailed(head)) return false;
  const hasState = (placement.combines(node) || isLoop(node)) && progress.hasWork(old);
  return (
    changesType(placement, node) ||
    (!haveSameNames(signalOf(match.from, old), signalOf(match.to, node)) && "now waits for another signal") ||
    (hasState && changesOptions(placement, node)) ||
    reordersJoin(placement, node)
  );
});

const isAddedBehind: Rule = ({ passed, match }, node) =>
  passed.has(node) && !match.formers.has(node) && !mayComeAndGo(node) && "is new, and would be behind it";

/** An earlier move may have dropped a tap that had run. */
const comesBackAhead: Rule = ({ match, progress, passed }, node) =>
  !passed.has(node) &&
  !match.formers.has(node) &&
  !isGeneratedDiscard(node) &&
  match.from.plan.nodes.some(
    (old) => old.role === "retired" && old.id === node.id && progress.headOf(old).emitted > 0,
  ) &&
  "has run in an earlier graph, and would now be ahead of it";

const refusesDecision = ifKept(({ match, progress }, node, old) => {
  const allowed = signalOf(match.to, node)?.decisions?.map((decision) => decision.toLowerCase());
  const sent = progress.inboxOf(old).flatMap(({ content }) => content?.decision.toLowerCase() ?? []);
  return (
    allowed &&
    sent.some((decision) => !allowed.includes(decision)) &&
    "has been sent a decision that it no longer allows"
  );
});

/** Past these, work would be lost, repeated or misread, so they hold for an upgrade by hand too. */
const BY_HAND = {
  old: [losesWork, losesResults],
  new: [lacksSplitMarkers, changesSides, combinesTooLate, hasEndedTooSoon, misreadsState],
};

const AUTOMATIC = {
  old: [...BY_HAND.old, losesSignals, isRemovedBehind],
  new: [
    isAddedBehind,
    ...BY_HAND.new,
    comesBackAhead,
    refusesDecision,
    changesType,
    changesOptions,
    changesInputs,
  ],
};

function firstBroken(
  placement: Placement,
  nodes: readonly PlanNode[],
  rules: readonly Rule[],
): { node: PlanNode; sentence: string } | undefined {
  for (const rule of rules) {
    for (const node of nodes) {
      const broken = rule(placement, node);
      if (broken) return { node, sentence: `Node ${quote(node.id)} ${broken}.` };
    }
  }
  return undefined;
}

function lacksOutput(placement: Placement): string | undefined {
  const node = findUnreplayable(placement);
  return node && `Node ${quote(node.id)} has not run, and the nodes that run again need its output.`;
}

/** Why an execution cannot move, as a sentence that names a node in the way. Undefined if it can. */
export function obstacleTo(placement: Placement, byHand: boolean): string | undefined {
  const { from, to, formers, successors } = placement.match;
  const rules = byHand ? BY_HAND : AUTOMATIC;
  const superseded = placement.superseded();
  const retired = placement.retired().filter((node) => !superseded.has(node));
  const old =
    firstBroken(placement, retired, rules.old) ??
    firstBroken(placement, from.plan.order, byHand ? [] : [losesUndo]);
  if (!old) return firstBroken(placement, to.plan.order, rules.new)?.sentence ?? lacksOutput(placement);
  const mayBeRenamed =
    !successors.has(old.node) &&
    to.plan.order.some((node) => node.type === old.node.type && !formers.has(node));
  return mayBeRenamed
    ? `${old.sentence} If it was renamed, say so with the workflow option renamed.`
    : old.sentence;
}
