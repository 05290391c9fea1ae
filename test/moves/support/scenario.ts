import type { Workflow } from "millrace";
import type { ExecutionHandle } from "millrace/server";
import { expect } from "vitest";
import { versionOf } from "../../../sdk/format/version.js";
import type { OutcomeGroup } from "../../../sdk/model/deploy-check.js";
import type { ExecutionSummary } from "../../../sdk/model/execution.js";
import { diceOf } from "../../chaos/dice.js";
import type { Bench } from "../../nodes/support/bench.js";
import { line, workflowOf } from "../../nodes/support/graph.js";
import { randomGraph } from "../../nodes/support/random-graph.js";
import { interpret } from "../../nodes/support/reference.js";
import { eventsOf } from "../../support/engines.js";
import { build, completed, configOf, type Draft, idOf, isDiscard, nameOf, withOptions } from "./draft.js";
import { type Editor, randomEdit, repair } from "./edits.js";
import { Ledger } from "./ledger.js";
import { Observer } from "./observer.js";
import {
  changesBehind,
  descendantsOf,
  hasSameSignal,
  isBehind,
  moved,
  obstaclesTo,
  type Position,
} from "./rules.js";
import { blamedIn, expectedUpgrade, mayBeHeldAnyway } from "./tolerances.js";

interface Release {
  readonly draft: Draft;
  readonly workflow: Workflow;
  readonly version: string;
}

const ONE_AT_A_TIME = { concurrency: { limit: 1 } };

/** Few random graphs fail, so every fourth seed takes the first that does. */
function firstDraft(seed: number, absorbsFailures: boolean, input: number): Draft {
  for (let tries = 0; ; tries++) {
    const graph = randomGraph(seed + tries * 1e6, { isSlow: true, absorbsFailures });
    if (seed % 4 === 2 && !interpret(graph, input).failed) continue;
    const draft = completed({ ...graph, renames: {}, style: 0 });
    if (draft) return draft;
  }
}

/** One workflow in a namespace of its own, the edits made to it, and one execution with its successors. */
export class Scenario {
  /** What has happened, for the message of a failure. */
  readonly log: string[] = [];
  /** The kinds of thing that have happened. */
  readonly seen = new Set<string>();
  readonly namespace: string;
  readonly #bench: Bench;
  readonly #editor: Editor;
  readonly #input: number;
  readonly #ledger = new Ledger();
  readonly #observer: Observer;
  readonly #startsQueued: boolean;
  readonly #releases: Release[] = [];
  readonly #answered = new Set<string>();
  #current: Release;
  /** The execution's version, place, keys and count of attempts when it was last observed. */
  #version: string;
  #position: Position;
  #keys: string[] = [];
  #attempts = 0;
  #summary!: ExecutionSummary;
  #moveCount = 0;
  #blockerId: string | undefined;
  #prediction: OutcomeGroup | undefined;

  constructor(bench: Bench, seed: number) {
    const dice = diceOf(`edits ${seed}`);
    const absorbsFailures = seed % 3 === 0;
    let ids = 0;
    this.#bench = bench;
    this.namespace = `seed-${seed}`;
    this.#editor = { ...dice, absorbsFailures, newId: () => `e${++ids}` };
    this.#input = 4 * seed + 2;
    this.#observer = new Observer(this.#input, this.#ledger, absorbsFailures);
    this.#startsQueued = seed % 10 === 1;
    const draft = firstDraft(seed, absorbsFailures, this.#input);
    this.#current = this.#release(draft, "the first graph");
    this.#version = this.#current.version;
    this.#position = { draft, nodes: new Map() };
  }

  get workflow(): Workflow {
    return this.#current.workflow;
  }

  get isAtEnd(): boolean {
    return this.#summary.endedAt !== null || this.#summary.held;
  }

  get #handle(): ExecutionHandle {
    return this.#bench.engine.get(this.workflow, this.#summary.id);
  }

  #chance(share: number): boolean {
    return this.#editor.between(0, 1) < share;
  }

  #note(kind: string, detail = ""): void {
    this.seen.add(kind);
    this.log.push(`${kind} ${detail}`);
  }

  #release(draft: Draft, description: string): Release {
    const built = build(draft, this.namespace, this.#ledger.instrument(draft));
    const workflow = this.#startsQueued ? withOptions(built, ONE_AT_A_TIME) : built;
    const release = { draft, workflow, version: versionOf(workflow.definition) };
    const former = this.#releases.length > 0 ? linesOf(this.#current.draft) : [];
    const lines = linesOf(draft);
    const changes = [
      ...former.filter((each) => !lines.includes(each)).map((each) => `- ${each}`),
      ...lines.filter((each) => !former.includes(each)).map((each) => `+ ${each}`),
    ];
    this.log.push([`${release.version}: ${description}`, ...changes].join("\n    "));
    this.#releases.push(release);
    return release;
  }

  /** Takes the workflow's only slot with an execution that has no functions, so that the real one is queued. */
  async takeSlot(): Promise<void> {
    if (!this.#startsQueued) return;
    const wait = line({ wait: ["WAIT_FOR_SIGNAL", { signal: "never", timeoutSeconds: null }] });
    const blocker = withOptions(workflowOf(wait, "main", this.namespace), ONE_AT_A_TIME);
    await this.#bench.engine.operations.load([blocker]);
    this.#blockerId = (await this.#bench.engine.start(blocker)).id;
  }

  async start(): Promise<void> {
    this.#summary = await (await this.#bench.engine.start(this.workflow, this.#input)).summary();
  }

  /** Answers this share of the open waits, even those of a held execution. */
  async answer(share: number): Promise<void> {
    const { operations } = this.#bench.engine;
    if (this.#blockerId && this.#chance(share)) {
      await operations.cancel(this.#blockerId);
      this.#blockerId = undefined;
    }
    if (this.#summary.endedAt !== null) return;
    const open = (await operations.waits(this.#summary.id)).filter(({ id }) => !this.#answered.has(id));
    const waits = await Promise.all(
      open.map(async (wait) => ({ ...wait, message: await operations.heldMessage(wait) })),
    );
    // The engine orders waits of the same moment by their random ids.
    waits.sort(
      (a, b) => a.name.localeCompare(b.name) || Number(a.message.payload) - Number(b.message.payload),
    );
    for (const { id, executionId, name, nodeId, message } of waits.filter(() => this.#chance(share))) {
      const { id: messageId, payload } = message;
      const receipt = await operations.signal({ executionId, name, waitId: id }).catch(async (error) => {
        // An earlier answer may have led to a failure.
        if (error.code !== "NOT_WAITING") throw error;
        await this.#bench.settle();
        if ((await this.#handle.status()) !== "FAILURE") throw error;
      });
      if (!receipt) return;
      this.#answered.add(id);
      this.#ledger.record(id, { nodeId: idOf(nodeId), messageId, payload, state: "DONE" });
      this.log.push(`answered ${nodeId} for ${payload}`);
    }
  }

  async refresh(): Promise<void> {
    this.#summary = await this.#handle.summary();
  }

  /** Compares all that has happened since the last call with the rules and the reference. The engine must be idle. */
  async verify(): Promise<void> {
    await this.refresh();
    const { version, status, error } = this.#summary;
    const events = (await eventsOf(this.#handle, "ExecutionMoved")).slice(this.#moveCount);
    if (version === this.#version) expect(events, "moves").toEqual([]);
    else {
      expect(version).toBe(this.#current.version);
      expect(obstaclesTo(this.#position, this.#current.draft), "obstacles to a move that happened").toEqual(
        [],
      );
      this.#note("moved");
      this.#move(events);
    }
    const before = this.#position;
    this.#position = await this.#observer.observe(this.#handle, before, status === "SUCCESS");
    const emittedBy = ({ nodes }: Position) =>
      [...nodes.values()].reduce((sum, { emitted }) => sum + emitted.length, 0);
    if (version !== this.#current.version)
      expect(
        [emittedBy(this.#position), this.#ledger.attempts],
        "work in a graph that is not loaded",
      ).toEqual([emittedBy(before), this.#attempts]);
    this.#keys = this.#ledger.keys();
    this.#attempts = this.#ledger.attempts;
    const progress = [...this.#position.nodes].filter(([id]) => isBehind(this.#position.nodes, id));
    this.log.push(
      `${status} on ${version}: ${progress.map(([id, node]) => `${id} ${node.received.length}/${node.emitted.length}${node.isPending ? "*" : ""}`).join(", ")}`,
    );
    expect(this.#ledger.misuses).toEqual([]);
    if (this.#summary.endedAt === null) return this.verifyHold();
    const meaning = this.#observer.meaningOf(before);
    expect(status, error?.message).toBe(meaning.failed ? "FAILURE" : "SUCCESS");
    if (meaning.failed)
      expect(meaning.nodes.get(idOf(`${error?.nodeId}`))?.status, error?.message).toBe("FAILURE");
    else if (this.#moveCount > 0) this.seen.add("succeeded after a move");
  }

  /** Follows the execution to the current graph, and checks that it has the one event for that. */
  #move(events: readonly object[], upgrade?: { from?: string }): void {
    const { draft, version } = this.#current;
    const rerun = descendantsOf(draft, upgrade?.from);
    const next = moved(this.#position, draft, rerun);
    const changes = changesBehind(this.#position, next);
    const named = events.map((event) => {
      const { addedBehind, removedBehind } = event as typeof changes;
      return {
        ...event,
        addedBehind: addedBehind.map(idOf).sort(),
        removedBehind: removedBehind.map(idOf).sort(),
      };
    });
    const fromNodeId = upgrade?.from ? nameOf(draft, upgrade.from) : null;
    expect(named, "moves").toMatchObject([
      {
        fromVersion: this.#version,
        toVersion: version,
        byHand: upgrade !== undefined,
        fromNodeId,
        ...changes,
      },
    ]);
    if (changes.addedBehind.length > 0) this.seen.add("added behind");
    if (changes.removedBehind.length > 0) this.seen.add("removed behind");
    if (this.#ledger.keys().length > 0 && this.#moveCount > 0) this.seen.add("moved twice");
    if (!isBehind(this.#position.nodes, "in")) this.seen.add("moved before it began");
    for (const [id, { isPending }] of next.nodes)
      if (isPending) this.seen.add(`moved during a ${draft.nodes[id]?.[0]}`);
    const { draft: old, nodes } = this.#position;
    const isRetired = (id: string) =>
      nodes.get(id)?.hasSignal ? !hasSameSignal(old, draft, id) : !draft.nodes[id] || rerun.has(id);
    if ([...nodes.values()].some(({ hasSignal }) => hasSignal)) this.seen.add("moved with an early signal");
    this.#ledger.retire(({ nodeId }) => isRetired(nodeId), this.#keys);
    this.#moveCount++;
    this.#position = next;
    this.#version = version;
  }

  /** Chooses the next graph: an edit of the current one, an earlier one, or the same. */
  edit(): void {
    const { held, error } = this.#summary;
    if (this.#releases.length > 1 && this.#chance(held ? 0.35 : 0.15)) {
      this.#current = this.#editor.pick(this.#releases.filter((release) => release !== this.#current));
      this.#note("rollback", this.#current.version);
    } else if (this.#chance(0.75)) {
      let draft = error?.nodeId
        ? repair(this.#current.draft, idOf(error.nodeId), this.#editor)
        : this.#current.draft;
      const names: string[] = [];
      do {
        const [edited, name] = randomEdit(draft, this.#editor);
        draft = edited;
        names.push(name);
      } while (this.#chance(0.35));
      this.#current = this.#release(draft, names.join(", "));
    }
  }

  predict(groups: readonly OutcomeGroup[]): void {
    const own = groups.filter(
      ({ namespace, executionId }) => namespace === this.namespace && executionId !== this.#blockerId,
    );
    expect(own.map(({ executionId }) => executionId)).toEqual(
      this.#summary.endedAt === null ? [this.#summary.id] : [],
    );
    this.#prediction = own[0];
  }

  /** An unfinished execution is held exactly when a move is unsafe, and as the check before the deploy said. */
  async verifyHold(): Promise<void> {
    const prediction = this.#prediction;
    this.#prediction = undefined;
    if (this.#summary.endedAt !== null) return;
    const wasHeld = this.#summary.held;
    await this.refresh();
    const { held } = this.#summary;
    const { draft, version } = this.#current;
    const stays = this.#version === version;
    const obstacles = stays ? [] : obstaclesTo(this.#position, draft);
    const reason = held ? `${await this.#handle.blockedBy()}` : "";
    if (held) this.#note("held", reason);
    if (prediction)
      expect(prediction.outcome, prediction.reason).toBe(stays ? "STAY" : held ? "HOLD" : "MOVE");
    if (wasHeld && !held) this.#note("released");
    // It has gone on with work that came while it was held, or was handed back by the engine that closed.
    if ((wasHeld && !held) || this.#summary.version !== this.#version) return this.verify();
    if (held && obstacles.length === 0 && mayBeHeldAnyway(this.#position, draft, reason))
      return this.#note("held although safe");
    expect(held, `held, with the obstacles ${JSON.stringify(obstacles)}`).toBe(obstacles.length > 0);
    for (const { kind } of obstacles) this.seen.add(`held for ${kind}`);
    const names = [draft, this.#position.draft].flatMap((each) =>
      Object.keys(each.nodes).map((id) => nameOf(each, id)),
    );
    if (held) expect(names).toContain(blamedIn(reason));
  }

  /** Does what an operator might: retries a failure, upgrades what is held, or restarts from a node. */
  async intervene(): Promise<void> {
    const { status, held, error } = this.#summary;
    if (held && this.#chance(0.5)) return this.#upgrade();
    if (!this.isAtEnd && this.#chance(0.75)) return this.#signalEarly();
    if (this.#editor.absorbsFailures) return;
    if (status === "FAILURE" && this.#chance(0.8)) {
      this.#note(this.#moveCount > 0 ? "retried after a move" : "retried", `${error?.nodeId}`);
      return this.#follow(await this.#handle.retryNode(`${error?.nodeId}`));
    }
    if (this.#blockerId || !this.#chance(status === "SUCCESS" ? 0.6 : 0.4)) return;
    const { draft } = this.#position;
    const from = this.#editor.pick(Object.keys(draft.nodes).filter((id) => !isDiscard(id)));
    const rerun = descendantsOf(draft, from);
    if ([...rerun].some((id) => this.#position.nodes.get(id)?.hasSignal)) return;
    const successor = await this.#handle.restart(nameOf(draft, from)).catch((error) => {
      if (error.code !== "PARENT_NOT_FINISHED") throw error;
    });
    if (!successor) return;
    this.#note(this.#moveCount > 0 ? "restarted after a move" : "restarted", from);
    this.#position = moved(this.#position, draft, rerun);
    this.#ledger.retire(({ nodeId }) => rerun.has(nodeId), this.#keys);
    await this.#follow(successor);
  }

  /** Sends a signal to a wait ahead, which may be one that only the current graph has. */
  async #signalEarly(): Promise<void> {
    const { draft } = this.#current;
    const { nodes } = moved(this.#position, draft);
    const isAhead = (id: string) => !isBehind(nodes, id) && this.#ledger.of(id).length === 0;
    const nodeId = this.#editor.pick(
      Object.keys(draft.nodes).filter((id) => configOf(draft, id).signal && isAhead(id)),
    );
    if (!nodeId) return;
    const idempotencyKey = this.#editor.newId();
    const receipt = await this.#handle
      .signal(configOf(draft, nodeId).signal, { idempotencyKey })
      .catch((error) => {
        // No message may be left that could reach it.
        if (error.code !== "NOT_WAITING" || !error.message.includes("ended")) throw error;
      });
    if (receipt) this.#ledger.record(idempotencyKey, { nodeId, state: "DONE" });
    this.log.push(`signalled ${nodeId} early: ${receipt?.outcome}`);
  }

  async #follow(successor: ExecutionHandle): Promise<void> {
    this.#summary = await successor.summary();
  }

  async #upgrade(): Promise<void> {
    const { draft } = this.#current;
    const ids = Object.keys(draft.nodes).filter((id) => !isDiscard(id));
    const blamed = obstaclesTo(this.#position, draft)
      .map(({ id }) => id)
      .filter((id) => ids.includes(id));
    const from = this.#editor.pick([undefined, undefined, this.#editor.pick(ids), this.#editor.pick(blamed)]);
    const expected = expectedUpgrade(this.#position, draft, from);
    if (expected === "UNDEFINED") return;
    const refusal = await this.#handle.upgrade({ from: from && nameOf(draft, from) }).then(
      ({ id }) => void expect(id).toBe(this.#summary.id),
      (error: Error) => error,
    );
    this.#note(
      refusal ? "upgrade refused" : from ? "upgraded from a node" : "upgraded",
      `${from} ${refusal?.message ?? ""}`,
    );
    if (!refusal) {
      expect(expected, "an upgrade that happened").not.toBe("REFUSED");
      this.#move((await eventsOf(this.#handle, "ExecutionMoved")).slice(this.#moveCount), { from });
    } else {
      expect(refusal).toMatchObject({ code: "CANNOT_UPGRADE" });
      if (!mayBeHeldAnyway(this.#position, draft, refusal.message))
        expect(expected, refusal.message).not.toBe("ACCEPTED");
    }
  }

  /** It has ended, or is held and can still be cancelled. */
  async conclude(): Promise<void> {
    expect(this.isAtEnd, "ended or held").toBe(true);
    if (this.#summary.held) expect((await this.#handle.cancel()).status).toBe("CANCELLED");
  }
}

function linesOf(draft: Draft): string[] {
  const nodes = Object.entries(draft.nodes).map(
    ([id, [type, config = {}]]) => `${nameOf(draft, id)} ${type} ${JSON.stringify(config)}`,
  );
  return [...nodes, ...draft.paths];
}
