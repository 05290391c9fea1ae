import type { GraphQLError } from "graphql";
import type { WebSocket } from "ws";
import type { MillraceError } from "../../sdk/model/errors.js";
import { tooLarge } from "./operation-limits.js";
import type { RequestMemory, Share } from "./request-memory.js";

/** `connection_init` comes from anyone, and its parameters are kept for as long as the socket is open. */
const MAX_UNAUTHENTICATED_BYTES = 64 * 2 ** 10;
const MESSAGE_TOO_BIG = 1009;
const TRY_AGAIN_LATER = 1013;
const HEAD_BYTES = 1_024;

interface Intake {
  readonly memory: RequestMemory;
  isAuthenticated(): boolean;
  /** Resolves when the message's operation has ended. It does not reject. */
  handle(text: string): Promise<void>;
  /** Has the operation with this id answered with the error when it is handled. */
  noteRefusal(id: string, error: GraphQLError): void;
}

/** The id of a `subscribe` message, if that and its type come before its payload, as clients write them. */
function operationIdOf(bytes: Buffer): string | undefined {
  const [head] = bytes.toString("utf8", 0, HEAD_BYTES).split('"payload"');
  try {
    const { type, id } = JSON.parse(`${head}"payload":null}`);
    return type === "subscribe" && typeof id === "string" ? id : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Passes on a socket's messages in order, each once there is memory for it. A refused message is not parsed. Its
 * operation gets the error or, if its id cannot be found, the socket is closed with the reason.
 */
export function takeMessages(
  socket: WebSocket,
  { memory, isAuthenticated, handle, noteRefusal }: Intake,
): void {
  const queue: { readonly bytes: Buffer; readonly share: Share }[] = [];

  function refuse(bytes: Buffer, error: GraphQLError): void {
    const id = operationIdOf(bytes);
    if (id === undefined) {
      const isBusy = (error.originalError as MillraceError).code === "LIMIT_REACHED";
      socket.close(isBusy ? TRY_AGAIN_LATER : MESSAGE_TOO_BIG, error.message);
      return;
    }
    noteRefusal(id, error);
    void handle(JSON.stringify({ id, type: "subscribe", payload: { query: "" } }));
  }

  async function handleQueue(): Promise<void> {
    for (let next = queue[0]; next; next = queue[0]) {
      const { bytes, share } = next;
      try {
        const wait = share.reserve(bytes);
        if (wait) await wait;
        if (queue.shift()) void handle(String(bytes)).then(share.release);
      } catch (error) {
        share.release();
        if (queue.shift()) refuse(bytes, error as GraphQLError);
      }
    }
  }

  socket.once("close", () => {
    for (const { share } of queue.splice(0)) share.release();
  });
  socket.on("message", (bytes: Buffer) => {
    const share = memory.open();
    try {
      if (bytes.length > MAX_UNAUTHENTICATED_BYTES && !isAuthenticated())
        throw tooLarge(
          `A message before connection_ack passes the limit of ${MAX_UNAUTHENTICATED_BYTES} bytes.`,
        );
      share.receive(bytes.length);
    } catch (error) {
      return refuse(bytes, error as GraphQLError);
    }
    if (queue.push({ bytes, share }) === 1) void handleQueue();
  });
}
