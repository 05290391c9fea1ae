import type { WebSocket } from "ws";

const MAX_UNSENT_BYTES = 2 ** 20;
const HEARTBEAT_MS = 30_000;

/**
 * Resolves when the data from `write` has been sent, so each subscription has at most one unsent message. Reading is
 * also paused for a peer that is far behind, or it could fill memory by sending requests and not reading responses.
 */
export function paced(socket: WebSocket, write: (sent: () => void) => void): Promise<void> {
  return new Promise((resolve) => {
    write(() => {
      if (socket.isPaused && socket.bufferedAmount <= MAX_UNSENT_BYTES) socket.resume();
      resolve();
    });
    if (socket.bufferedAmount > MAX_UNSENT_BYTES) socket.pause();
  });
}

/** Answers the peer's pings, and drops a peer that does not answer ours. */
export function keepAlive(socket: WebSocket): void {
  let answered = true;
  const heartbeat = setInterval(() => {
    if (!answered) return socket.terminate();
    answered = false;
    socket.ping();
  }, HEARTBEAT_MS);
  socket.on("ping", (data) => paced(socket, (sent) => socket.pong(data, false, sent)));
  socket.on("pong", () => {
    answered = true;
  });
  socket.once("close", () => clearInterval(heartbeat));
}
