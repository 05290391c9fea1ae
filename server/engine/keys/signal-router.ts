import { MillraceError } from "../../../sdk/model/errors.js";
import {
  claimSentSignals,
  finishSentSignal,
  postponeSentSignal,
  readSentSignal,
} from "../../store/sent-signals.js";
import { type BackgroundJob, backgroundJob } from "../base/background-job.js";
import { latestOf } from "../base/executions.js";
import { LargeReads } from "../base/large-reads.js";
import { placesOf } from "../base/user-data.js";
import { type SignalDeps, signal } from "../signals/send.js";
import { signalByKey } from "./by-key.js";
import { latestByKey } from "./holders.js";
import type { KeptSignalDeps } from "./kept-signals.js";
import type { SentRequest } from "./sent-signals.js";

const MAX_AT_ONCE = 64;
// Routing a signal twice does no harm, so a dead server's claims need not wait for its lease to end.
const CLAIM_MS = 5000;
const RETRY_MS = 200;

type Deps = SignalDeps & KeptSignalDeps;

/** Sends the signals that were stored first, in the way that any signal is sent. A refusal becomes an event. */
export class SignalRouter {
  readonly job: BackgroundJob;
  /** How many it is routing, and how many it has dealt with. */
  size = 0;
  turns = 0;
  readonly #deps: Deps;
  readonly #requests: LargeReads;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#requests = new LargeReads(deps.settings.heapBytes);
    this.job = backgroundJob(deps.telemetry, () => this.#claim());
  }

  async #claim(): Promise<void> {
    const { db, telemetry } = this.#deps;
    for (const { id, bytes } of await claimSentSignals(db, MAX_AT_ONCE - this.size, CLAIM_MS)) {
      this.size++;
      void this.#requests
        .load(bytes, () => this.#route(id))
        .catch((error: unknown) => telemetry.backgroundError(error))
        .finally(() => {
          this.size--;
          void this.job.request();
        });
    }
  }

  async #route(id: string): Promise<void> {
    const { db } = this.#deps;
    const text = await readSentSignal(db, id);
    if (text === undefined) return;
    const request: SentRequest = JSON.parse(text);
    try {
      await this.#send(request);
      await finishSentSignal(db, id);
    } catch (error) {
      if (!(error instanceof MillraceError)) throw error;
      if (error.code === "UNAVAILABLE") return postponeSentSignal(db, id, RETRY_MS);
      await this.#refuse(id, request, error);
    }
    this.turns++;
  }

  #send(request: SentRequest): Promise<unknown> {
    if ("executionId" in request) return signal(this.#deps, request);
    const leftMs = request.sentAt + (request.keepForMs ?? 0) - this.#deps.clock.now();
    return signalByKey(this.#deps, {
      ...request,
      keepForMs: request.keepForMs && leftMs > 0 ? leftMs : undefined,
    });
  }

  async #refuse(id: string, request: SentRequest, error: MillraceError): Promise<void> {
    const deps = this.#deps;
    const { code, problems } = error;
    const { name } = request;
    const target =
      code === "NOT_FOUND"
        ? undefined
        : await ("executionId" in request ? latestOf(deps, request.executionId) : latestByKey(deps, request));
    const executionId = target?.id ?? null;
    // Events and logs reach those who may not see the data, and keys are data too.
    const message =
      problems.length > 0
        ? `It does not fit${placesOf(error)}.`
        : target
          ? error.message
          : "It has no execution.";
    if (!(await finishSentSignal(deps.db, id, { executionId, name, code, message, now: deps.clock.now() })))
      return;
    deps.telemetry.signalRefused(
      "executionId" in request ? request.executionId : executionId,
      name,
      code,
      message,
    );
    if (executionId === null) return;
    deps.wakeups.emit("inboxGrew", [executionId]);
    deps.wakeups.emit("changed", executionId, false);
  }
}
