import type { ExecutionHandle } from "millrace/server";
import { expect } from "vitest";
import type { Node } from "../../nodes/support/graph.js";
import {
  type Delivery,
  deliveriesTo,
  interpret,
  keyOf,
  type Meaning,
  type NodeMeaning,
  type Sent,
  take,
  textOf,
} from "../../nodes/support/reference.js";
import { collect } from "../../support/engines.js";
import { idOf, isCollector, isDiscard, nameOf, typeOf } from "./draft.js";
import type { Ledger } from "./ledger.js";
import { isBehind, type NodeProgress, type Position } from "./rules.js";

type Recorded = Awaited<ReturnType<ExecutionHandle["output"]>>["edges"][number]["node"];

const EARLY = "an early signal";

const ownCount = (node?: NodeProgress) => (node ? node.emitted.length - node.passed : 0);

/**
 * Finds how far an execution has come. The engine decides only that: each message and side effect must be one that the
 * reference gives from the last position on.
 */
export class Observer {
  readonly #input: number;
  readonly #ledger: Ledger;
  readonly #keepsFailures: boolean;
  /** From the engine's message ids to the reference's. */
  readonly #ids = new Map<string, string>();

  /** `keepsFailures` says that no retry will run a failed node's message again. */
  constructor(input: number, ledger: Ledger, keepsFailures: boolean) {
    this.#input = input;
    this.#ledger = ledger;
    this.#keepsFailures = keepsFailures;
  }

  meaningOf({ draft, nodes }: Position): Meaning {
    return interpret(draft, this.#input, nodes);
  }

  /** With `isComplete`, nothing that the reference gives may be missing. */
  async observe(handle: ExecutionHandle, position: Position, isComplete: boolean): Promise<Position> {
    const { draft } = position;
    const meaning = this.meaningOf(position);
    const runs = new Map((await handle.nodes()).map((run) => [idOf(run.nodeId), run]));
    const changed = Object.keys(draft.nodes).filter(
      (id) =>
        !isDiscard(id) &&
        (runs.get(id)?.emitted !== ownCount(position.nodes.get(id)) || (isComplete && id === "out")),
    );
    const read = async (id: string) => [id, await collect(handle.messages(nameOf(draft, id)))] as const;
    const outputs = new Map(await Promise.all(changed.map(read)));
    const nodes = new Map<string, NodeProgress>();
    const fresh = new Map<string, Sent[]>();
    for (const [id, expected] of meaning.nodes) {
      const before = position.nodes.get(id) ?? { received: [], emitted: [], passed: 0 };
      const status = runs.get(id)?.status;
      // A signal expires when its node ends without a message.
      if (
        !isBehind(position.nodes, id) &&
        runs.get(id)?.received === 0 &&
        (status === "SKIPPED" || (status === "UPSTREAM_FAILED" && this.#keepsFailures))
      )
        this.#ledger.retire((effect) => effect.nodeId === id && !effect.messageId, this.#ledger.keys());
      const known = ownCount(before);
      const recorded = outputs.get(id);
      if (recorded)
        expect(
          recorded.slice(0, known).map(({ payload }) => textOf(payload)),
          `the earlier output of ${id}`,
        ).toEqual(before.emitted.slice(before.passed).map(({ message }) => textOf(message.payload)));
      const upcoming = [...expected.upcoming];
      const sent =
        recorded?.slice(known).map((message) => this.#match(id, typeOf(draft, id), message, upcoming)) ?? [];
      if (isComplete) expect(upcoming.map(keyOf), `what ${id} has not emitted`).toEqual([]);
      fresh.set(id, sent);
      const received = [...before.received, ...deliveriesTo(draft, id, (parent) => fresh.get(parent))];
      const progress = {
        ...before,
        received,
        emitted: [...before.emitted, ...sent],
        status,
      };
      nodes.set(id, this.#withWork(id, draft.nodes[id] as Node, progress, expected, isComplete));
    }
    return { draft, nodes };
  }

  #match(id: string, type: string, recorded: Recorded, upcoming: Sent[]): Sent {
    const text = textOf(recorded.payload);
    const isSame = ({ id, split, place = 0 }: Sent["message"]) =>
      type === "SPLITTER"
        ? split?.whole.id === this.#ids.get(recorded.correlationId ?? "") &&
          place + 1 === recorded.sequenceNumber
        : type === "API_TRIGGER" || type === "AGGREGATE" || id === this.#ids.get(recorded.id);
    const sent = upcoming.find(
      ({ port, message }) => port === recorded.port && textOf(message.payload) === text && isSame(message),
    );
    if (!sent)
      expect.fail(
        `${id} emitted ${recorded.port} ${this.#ids.get(recorded.id)} ${text}, which is not among: ${upcoming.map(keyOf).join(", ")}`,
      );
    take(upcoming, sent);
    this.#ids.set(recorded.id, sent.message.id);
    return sent;
  }

  /** Checks a node's side effects, and marks the messages that it has handled with the options that it had then. */
  #withWork(
    id: string,
    node: Node,
    progress: NodeProgress,
    { work }: NodeMeaning,
    isComplete: boolean,
  ): NodeProgress {
    const effects = this.#ledger.of(id).map(({ messageId, payload, state }) => ({
      state,
      name: messageId ? `${this.#ids.get(messageId)} ${payload}` : EARLY,
    }));
    effects.sort((a, b) => Number(a.state === "RETRYING") - Number(b.state === "RETRYING"));
    const emitted = progress.emitted.map(keyOf);
    const unmatched = [...work];
    let { hasSetAside } = progress;
    let isPending = false;
    const isHandledFirst = (a: Delivery, b: Delivery) => Number(!a.handledBy) - Number(!b.handledBy);
    const marked = new Map<Delivery, Delivery>();
    for (const delivery of progress.received.toSorted(isHandledFirst)) {
      const nameOf = ({ message }: Delivery) => keyOf({ port: "", message });
      const own =
        unmatched.find((each) => each.delivery === delivery) ??
        unmatched.find(
          (each) => !progress.received.includes(each.delivery) && nameOf(each.delivery) === nameOf(delivery),
        );
      if (!own) expect.fail(`${id} received ${nameOf(delivery)}`);
      take(unmatched, own);
      const states = own.effects.map((payload) => {
        const named = (wanted: string) => effects.find(({ name }) => name === wanted);
        const effect = named(`${delivery.message.id} ${payload}`) ?? named(EARLY);
        if (effect) take(effects, effect);
        else if (isComplete) expect.fail(`${id} did not run for ${delivery.message.id} ${payload}`);
        return effect?.state;
      });
      const hasEmitted = own.output.every((sent) => take(emitted, keyOf(sent)));
      const isCall = node[0] === "STEP" || node[0].startsWith("LOOP");
      const hasRun = states.length > 0 && states.every((state) => state === "DONE" || state === "FAILED");
      const isHandled =
        delivery.handledBy || (isCall ? hasRun && (this.#keepsFailures || !own.failsNode) : hasEmitted);
      isPending ||= !isHandled || !hasEmitted || own.failsNode === true;
      hasSetAside ||= states.includes("FAILED") && !own.failsNode;
      marked.set(delivery, {
        ...delivery,
        handledBy: delivery.handledBy ?? (isHandled ? node : undefined),
        isRetried: delivery.isRetried || states.includes("RETRYING"),
      });
    }
    const hasSignal = progress.received.length === 0 && effects.length === 1 && effects[0]?.name === EARLY;
    expect(hasSignal ? [] : effects, `side effects of ${id} that the reference does not have`).toEqual([]);
    if (isCollector(node[0]))
      isPending = progress.received.length > progress.passed && !/SUCCESS|FAIL/.test(progress.status ?? "");
    return {
      ...progress,
      received: progress.received.map((delivery) => marked.get(delivery) as Delivery),
      isPending,
      hasSetAside,
      hasSignal,
    };
  }
}
