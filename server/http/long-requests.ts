import { MillraceError } from "../../sdk/model/errors.js";
import type { Clock } from "../engine/base/clock.js";
import type { Viewer } from "../graphql/access.js";
import type { LongRequest } from "../graphql/context.js";
import { expired } from "./access/identify.js";

/** The subscriptions and long polls of one handler, so that closing it can end them all. */
export class LongRequests {
  readonly #open = new Set<AbortController>();
  readonly #clock: Clock;
  #closed: MillraceError | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `gone` fires when the caller disconnects. */
  open({ expiresAt }: Viewer, gone: AbortSignal): LongRequest {
    const controller = new AbortController();
    const interrupt = (): void => controller.abort();
    const expire = (): void => controller.abort(expired());
    const cancelExpiry = expiresAt === null ? undefined : this.#clock.at(Date.parse(expiresAt), expire);
    this.#open.add(controller);
    gone.addEventListener("abort", interrupt);
    if (this.#closed || gone.aborted) controller.abort(this.#closed);
    return {
      signal: controller.signal,
      interrupt,
      release: () => {
        this.#open.delete(controller);
        gone.removeEventListener("abort", interrupt);
        cancelExpiry?.();
      },
    };
  }

  assertOpen(): void {
    if (this.#closed) throw this.#closed;
  }

  close(): void {
    this.#closed ??= new MillraceError("UNAVAILABLE", "The server is shutting down. Try again.");
    for (const controller of this.#open) controller.abort(this.#closed);
  }
}
